"""A paragraph for the methods section of a paper."""

from __future__ import annotations

from ... import __version__
from ...detector import Detector
from .channel import ChannelCheck

_PRIORS = {
    "local": "a gamma prior that a small neural network predicted from the surrounding pixels, without the "
    "pixel's own count",
    "patch": "a gamma prior shared by tiles of constant rate",
}


def methods(check: ChannelCheck) -> str:
    """It states only what was done and measured."""
    sentences = [
        f"Images were denoised with photonbayes {__version__} ({check.effort} effort).",
        _camera(check.detector),
        f"Each pixel's rate was given {_PRIORS.get(check.prior, 'a gamma prior')}, and the prior was updated "
        "with the data to a gamma posterior, from which estimates and credible intervals were read.",
    ]
    if check.detector.whitening is not None:
        sentences.append("Noise shared between neighbouring pixels was whitened before the inference.")
    if check.noise is not None:
        how = f"by {check.folds}-fold cross-fitting on tiles" if check.folds else "without refitting"
        sentences.append(f"The model was checked on {check.pixels:,} pixels {how}.")
    if check.predictions is not None:
        share = check.predictions.coverage[0.9].value
        sentences.append(f"The 90% predictive intervals held {share:.1%} of these pixels' values.")
    if error := check.error:
        sentences.append(
            f"An unbiased risk estimate under this noise model gave a mean squared error of {error.result} "
            f"(standard error) in the image's units squared, against {error.raw} for the raw image and "
            f"{error.blur} for the best Gaussian blur."
        )
    if topics := [finding.topic.lower() for finding in check.findings if finding.verdict != "pass"]:
        sentences.append(f"The check's verdict was '{check.verdict}' ({', '.join(topics)}).")
    return " ".join(sentences)


def _camera(detector: Detector) -> str:
    if detector.camera.binary:
        return "Pixel values were treated as single-photon detections."
    how = {
        "counts": "were treated as Poisson-distributed",
        "estimated": "were converted to Poisson-like counts with a noise model estimated from the data",
        "given": "were converted to Poisson-like counts with the camera's stated settings",
        "calibrated": "were converted to Poisson-like counts with a camera calibration",
    }
    return f"Pixel values {how[detector.source]} ({str(detector).replace('+-', '±')})."
