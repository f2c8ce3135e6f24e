"""From measurements to plain statements. A limit counts as crossed only beyond three standard errors."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ...detector import Detector
from .noise import Noise
from .predictions import Predictions
from .remaining import Remaining
from .truth import Truth

Verdict = Literal["pass", "caution", "inconclusive", "fail"]
MEANINGS: dict[Verdict, str] = {
    "pass": "The data behaves as the model assumes. Nothing speaks against the maps and their intervals.",
    "caution": "The maps are usable, but read the cautions before you rely on their intervals.",
    "inconclusive": "The data is too little to tell whether the maps can be trusted.",
    "fail": "Do not trust the maps or their intervals.",
}
"""From best to worst."""

_USE_RAW = "Use the image as the detector recorded it."
_FIX_CAMERA = "Check the camera's settings, or leave them out to have them estimated."


@dataclass(frozen=True)
class Finding:
    topic: str
    verdict: Verdict
    text: str


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=list(MEANINGS).index, default="inconclusive")


def _way_out(detector: Detector) -> str:
    if detector.source in ("given", "calibrated"):
        return f"The camera may be wrong, or the image processed. {_FIX_CAMERA}"
    return f"The image may have been denoised, deconvolved or compressed. {_USE_RAW}"


def on_noise(noise: Noise, detector: Detector) -> Finding:
    def finding(verdict: Verdict, text: str) -> Finding:
        return Finding("Noise level", verdict, text)

    if noise.ratio is None:
        return finding("inconclusive", "No part of the image shows noise that could be measured.")
    found = f"The noise variance is {noise.ratio} times what the detector predicts."
    if noise.counted:
        # Texture adds to the measured variance, and the histogram has fixed the gain already.
        if noise.ratio.outside(0.85, math.inf):
            return finding("fail", f"{found} Photon counts are never so quiet. {_USE_RAW}")
        return finding("pass", f"The values are photon counts. {found}")
    by_brightness = f"From dark to bright it is {', '.join(f'{q.value:.2f}' for q in noise.quarters)} times."
    if detector.source == "estimated":
        # Over so wide a range of brightness, photon noise would show its gain clearly.
        if noise.contrast > 100 and (detector.gain_error or 0) > 0.2 * noise.suggested_gain:
            return finding(
                "fail",
                "The noise is faint, and follows the brightness too loosely to show a gain. If the image is "
                "raw, give its camera. If it was denoised, use the image as the detector recorded it.",
            )
        if any(quarter.outside(0.5, 2) for quarter in noise.quarters):
            return finding("fail", f"{found} {by_brightness} No detector does that. {_way_out(detector)}")
        if any(quarter.outside(0.75, 1.33) for quarter in noise.quarters):
            return finding("caution", f"{found} {by_brightness} Intervals are off where it is far from 1.")
        return finding("pass", f"The noise grows with brightness as a detector's does. {found}")
    advice = f"The data alone suggests a gain of {noise.suggested_gain:.3g}, excess noise included."
    if noise.miscounted:
        return finding("fail", f"The values are photon counts with another gain. {advice} {_FIX_CAMERA}")
    if noise.ratio.outside(0.92, math.inf) or any(q.outside(0.7, math.inf) for q in noise.quarters):
        return finding("fail", f"{found} The gain or read noise is set too high. {advice} {_FIX_CAMERA}")
    # Texture grows with brightness, so it seldom raises the dark end or every group.
    if noise.quarters[0].outside(0, 1.5) or all(quarter.outside(0, 1.15) for quarter in noise.quarters):
        return finding(
            "caution" if detector.source == "calibrated" else "fail",
            f"{found} {by_brightness} Unless the specimen has texture as fine as a pixel, the gain or read "
            f"noise is set too low, or the offset too high. {advice} {_FIX_CAMERA}",
        )
    if noise.ratio.outside(0, 1.1):
        return finding("caution", f"{found} That is fine texture, or a gain that is set too low. {advice}")
    return finding("pass", found)


def on_sharing(noise: Noise) -> Finding:
    def finding(verdict: Verdict, text: str) -> Finding:
        return Finding("Shared noise", verdict, text)

    if noise.graininess < 0.6 and not (noise.mosaic or noise.counted):
        return finding(
            "fail",
            f"The finest detail has {noise.graininess:.2f} times the power of coarser detail, where raw "
            f"noise has about 1. The image has been smoothed or denoised, or never showed noise. {_USE_RAW}",
        )
    if not any(noise.shared):
        return finding("pass", "The detector found no noise that neighbouring pixels share.")
    found = "The noise of neighbours correlates by {:.2f} along Y and {:.2f} along X.".format(*noise.shared)
    allowed = "The model allows for that, but its intervals are then approximate."
    if noise.mosaic:
        return finding("caution", f"{found} It has the pattern of a colour camera's mosaic. {allowed}")
    if min(noise.shared) > 0.35:
        return finding(
            "fail",
            f"{found} The image has been smoothed, denoised or heavily resampled, and the maps describe "
            f"that image and not the specimen. {_USE_RAW}",
        )
    if min(noise.shared) > 0.1 or max(noise.shared) > 0.5:
        return finding("caution", f"{found} The image has been resampled or lightly smoothed. {allowed}")
    return finding("pass", f"{found} Detectors do that, and the model allows for it.")


def on_predictions(predictions: Predictions, noise: Noise, detector: Detector) -> Finding:
    dispersion = predictions.dispersion
    found = (
        f"Held-out pixels scatter with {dispersion} times the predicted variance, and "
        f"{predictions.coverage[0.9].value:.1%} lie in their 90% predictive interval."
    )
    if noise.counted and dispersion.outside(0.93, math.inf):
        # Whether counts are too quiet is for the noise level to say.
        return Finding("Predictions", "caution", f"{found} The fit is less sure than it could be.")
    if dispersion.outside(0.85, 1.3):
        return Finding("Predictions", "fail", f"{found} {_way_out(detector)}")
    if dispersion.outside(0.93, 1.12):
        return Finding("Predictions", "caution", f"{found} The noise is not quite as modelled.")
    return Finding("Predictions", "pass", found)


def on_residuals(predictions: Predictions, detector: Detector) -> Finding:
    along = [(letter, each) for letter, lags in predictions.correlation.items() for each in lags]
    letter, largest = max(along, key=lambda pair: abs(pair[1].value) - 3 * pair[1].standard_error)
    found = f"The clearest correlation that is left with a neighbour is {largest}, along {letter}."
    if largest.outside(-0.12, 0.12):
        return Finding("Residuals", "fail", f"{found} {_way_out(detector)}")
    if largest.outside(-0.06, 0.06):
        return Finding("Residuals", "caution", f"{found} The fit misses structure. More effort may help.")
    return Finding("Residuals", "pass", found)


def on_agreement(found: Iterable[Finding], noise: Noise, detector: Detector) -> list[Finding]:
    """Three separate tests of the noise that all raise a doubt weigh more than each does."""
    doubted = {finding.topic for finding in found if finding.verdict == "caution"}
    if noise.mosaic or not doubted >= {"Noise level", "Predictions", "Residuals"}:
        return []
    text = "The noise level, the predictions and the residuals all depart from the model."
    return [Finding("Together", "fail", f"{text} {_way_out(detector)}")]


def on_intervals(error: Remaining, detector: Detector, kind: str) -> Finding:
    if error.result.outside(0, math.inf):
        text = "The estimated error is below zero, so the data has less noise than the model assumes."
        return Finding("Intervals", "fail", f"{text} {_way_out(detector)}")
    ratio = error.result / error.claimed
    found = f"The estimated squared error is {ratio} times what the intervals claim."
    if ratio.outside(-math.inf, 1.5) or ratio.value - 2 * ratio.standard_error > 1.75:
        reason = "They are too narrow."
        if kind == "patch":
            reason = (
                "They are about each tile's mean rate, and too narrow for a pixel's. Try the local prior."
            )
        return Finding(
            "Intervals", "fail" if ratio.outside(-math.inf, 2.25) else "caution", f"{found} {reason}"
        )
    if ratio.outside(0.5, math.inf):
        return Finding("Intervals", "caution", f"{found} They are wider than they need be.")
    if ratio.standard_error > 0.5:
        found += " That is too uncertain to confirm their width."
    if detector.source == "estimated":
        found += " Both rest on the estimated camera, and are too low if it took fine texture for noise."
    return Finding("Intervals", "pass", found)


def on_benefit(error: Remaining) -> Finding:
    removed = 1 - max(error.result.value / error.raw.value, 0) if error.raw.value > 0 else 0
    amount = f"about {min(removed, 0.99):.0%} less" if removed > 0 else "no less"
    found = f"The result has {amount} squared error than the raw image"
    if error.lead.outside(-0.2 * max(error.blur.value, error.claimed), math.inf):
        return Finding("Benefit", "caution", f"{found}, but the best blur does clearly better.")
    if removed < 0.1:
        return Finding(
            "Benefit", "caution", f"{found}. Noise does not limit this image, or was removed before."
        )
    if not error.lead.outside(0, 0):
        return Finding("Benefit", "pass", f"{found}, and the best blur does about as well.")
    side = "and it beats the best blur" if error.lead.value > 0 else "but the best blur does a little better"
    return Finding("Benefit", "pass", f"{found}, {side}.")


def on_truth(truth: Truth) -> Finding:
    found = f"{truth.coverage:.1%} of the true values lie in their {truth.level:.0%} interval."
    if truth.coverage < 0.6:
        return Finding(
            "Truth", "fail", f"{found} The truth must be in the image's units, and aligned with it."
        )
    return Finding("Truth", "pass" if truth.coverage >= 0.8 else "caution", found)
