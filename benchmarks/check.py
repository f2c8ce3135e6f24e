"""Whether the verdicts of `check` agree with the truth, on random mixtures of detectors and faults.

    python benchmarks/check.py [--first 300] [--count 100] [--effort normal]

good     ahead of the truth-tuned blur, and the 90 % intervals hold at least 80 % of the true values
bad      behind that blur, or they hold under 70 %
between  neither

No bad one should pass, and few good ones fail. Where `check` quotes an error, the miss is that over the true
error in dB, and z the same in standard errors: their root mean square is 1 if these are honest.
"""

from __future__ import annotations

import argparse
import warnings
from collections import Counter

import numpy as np

import photonbayes as pb
from photonbayes.analysis.check.findings import MEANINGS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--first", type=int, default=300, help="seed; the limits were tuned on seeds below 300"
    )
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--effort", choices=("fast", "normal", "best"), default="normal")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    warnings.simplefilter("ignore", pb.PhotonBayesWarning)
    tally: Counter[tuple[str, str]] = Counter()
    misses = []
    for seed in range(options.first, options.first + options.count):
        made = pb.simulate.mixture(seed)
        with pb.use_threads(options.threads):
            try:
                model = pb.fit(made.image, axes=made.axes, effort=options.effort)
            except pb.PhotonBayesError as error:
                print(f"{seed:4} refused, and not counted: {made.axes} {' '.join(made.faults)}: {error}")
                continue
            posterior = model.posterior(made.image)
            mean = np.asarray(posterior.mean)
            lead, coverage = made.lead(mean), made.coverage(*posterior.interval(0.9))
            (check,) = pb.check(made.image, axes=made.axes, model=model).channels
            if check.verdict == "pass" and check.error is not None and check.error.established:
                # A second check, so that the truth has no say in the verdict.
                truth = np.where(made.valid, made.truth, np.nan)
                (scored,) = pb.check(made.image, axes=made.axes, model=model, truth=truth).channels
                estimate, true = check.error.result, scored.truth.result.error
                misses.append((estimate.value / true, (estimate.value - true) / estimate.standard_error))
        kind = "bad" if lead < 0 or coverage < 0.7 else "good" if coverage >= 0.8 else "between"
        tally[kind, check.verdict] += 1
        topics = ", ".join(f"{f.topic} ({f.verdict})" for f in check.findings if f.verdict != "pass")
        print(
            f"{seed:4} {kind:7} lead {lead:+6.2f}  coverage {coverage:.2f}  {check.verdict:12} "
            f"{made.axes:3} {' '.join(made.faults)}: {topics}",
            flush=True,
        )
    print("\n" + " " * 8 + "".join(f"{verdict:>14}" for verdict in MEANINGS))
    for kind in ("good", "between", "bad"):
        print(f"{kind:8}" + "".join(f"{tally[kind, verdict]:14}" for verdict in MEANINGS))
    if misses:
        ratios, scores = np.transpose(misses)
        sizes = np.abs(10 * np.log10(ratios))
        print(
            f"\n{len(misses)} that pass quote an error. miss: {sizes.mean():.2f} dB on average, "
            f"{sizes.max():.2f} dB at worst. z: root mean square {np.sqrt(np.mean(scores**2)):.2f}."
        )


if __name__ == "__main__":
    main()
