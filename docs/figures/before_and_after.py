"""The README's picture: the sample's counts, what each prior makes of them, and the truth."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import photonbayes as pb

sample = pb.simulate.sample("cells")
patch, local = pb.infer(sample.image, prior=pb.PatchPrior()), pb.infer(sample.image)
images = {
    "Photon counts": sample.image,
    "Patch prior": patch.mean,
    "Local prior (default)": local.mean,
    "Truth": sample.truth,
}

figure = Figure((15, 3.4), layout="constrained")
*panels, last = figure.subplots(1, 5, subplot_kw={"xticks": [], "yticks": []})
for axes, (title, image) in zip(panels, images.items(), strict=True):
    axes.imshow(np.asarray(image), "gray", vmin=0, vmax=np.quantile(sample.truth, 0.999))
    axes.set_title(title)
last.imshow(local.width(0.9), "magma", vmin=0)
last.set_title("Local prior's 90 % width")
figure.savefig(Path(__file__).with_suffix(".png"), dpi=100)
