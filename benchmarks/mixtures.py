"""Whether the defaults are right on random mixtures of detectors and software.

    python benchmarks/mixtures.py [COUNT] [--first SEED] [--effort normal] [--faults NAME ...]

The lead is that of the mean over the best Gaussian blur, whose widths are picked with the truth in hand.
Both it and the coverage of the 90 % interval count only the pixels that hold data.
"""

from __future__ import annotations

import argparse

import numpy as np

import photonbayes as pb


def score(made: pb.simulate.Mixture, effort: str) -> tuple[float, float]:
    """The lead in dB, and the coverage. A result that is not finite is infinitely far behind."""
    posterior = pb.infer(made.image, axes=made.axes, effort=effort)
    lead = made.lead(posterior.mean)
    return -np.inf if np.isnan(lead) else lead, made.coverage(*posterior.interval(0.9))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("count", nargs="?", type=int, default=20)
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    parser.add_argument("--effort", choices=("fast", "normal", "best"), default="normal")
    parser.add_argument("--faults", nargs="+", metavar="NAME")
    options = parser.parse_args()
    if options.count < 1:
        parser.error("COUNT must be at least 1")
    rows = []
    print(" seed  axes  lead dB  covered  faults")
    for seed in range(options.first, options.first + options.count):
        made, remark = pb.simulate.mixture(seed, faults=options.faults), ""
        try:
            lead, covered = score(made, options.effort)
        except Exception as error:  # One failure is a result, and must not cost the rest of a long run.
            lead, covered, remark = -np.inf, 0, f"  FAILED: {error!r}"
        rows.append((lead, covered))
        print(
            f"{seed:5}  {made.axes:4} {lead:+8.2f} {covered:8.3f}  {' '.join(made.faults)}{remark}",
            flush=True,
        )
    leads, coverages = np.transpose(rows)
    worst = options.first + leads.argmin()
    print(f"{np.sum(leads > 0)} of {len(leads)} beat the blur, and {np.sum(leads < -1)} are over 1 dB behind")
    print(f"lead: median {np.median(leads):+.2f} dB, worst {leads.min():+.2f} (seed {worst})")
    print(f"coverage: mean {coverages.mean():.3f}, from {coverages.min():.3f} to {coverages.max():.3f}")


if __name__ == "__main__":
    main()
