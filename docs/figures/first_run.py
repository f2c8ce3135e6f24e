"""The picture of the first run: the sample's counts, two of its maps, and the truth."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import photonbayes as pb

sample = pb.simulate.sample("cells")
posterior = pb.infer(sample.image)
images = {"Photon counts": sample.image, "Posterior mean": posterior.mean, "Truth": sample.truth}

figure = Figure((12, 4), layout="constrained")
*panels, last = figure.subplots(1, 4, subplot_kw={"xticks": [], "yticks": []})
top = np.quantile(sample.truth, 0.999)
for axes, (title, image) in zip(panels, images.items(), strict=True):
    shown = axes.imshow(np.asarray(image), "gray", vmin=0, vmax=top)
    axes.set_title(title)
figure.colorbar(shown, ax=panels, location="bottom", aspect=90, label="photons per pixel")

width = posterior.width(0.9)
shown = last.imshow(width, "magma", vmin=0, vmax=np.quantile(width, 0.999))
last.set_title("Width of the 90 % interval")
figure.colorbar(shown, ax=last, location="bottom", aspect=30, label="photons per pixel")
figure.savefig(Path(__file__).with_suffix(".png"), dpi=100)
