"""The numbers in the tables: rates, rates above a background, and ratios."""

from __future__ import annotations

import numpy as np

from ...bayes.beta import Beta
from ...bayes.combination import Combination
from ...bayes.gamma import Gamma
from .rates import RegionRates

Columns = dict[str, np.ndarray]


def rate_columns(rates: RegionRates, backgrounds: list[RegionRates], level: float) -> Columns:
    """With a background, of which there is at most one, the rate is what lies above it."""
    terms = RegionRates.stack([rates, *backgrounds], 0)
    value = _signal(terms, 0, 1 if backgrounds else None, above_dark=False)
    tail = (1 - level) / 2
    no_floor = terms.unbounded[1:].any(axis=0)
    columns = {
        "rate": value.mean,
        "lower": np.where(no_floor, -np.inf, value.quantile(tail)),
        "upper": np.where(rates.unbounded, np.inf, value.quantile(1 - tail)),
    }
    if backgrounds:
        columns["background"] = _signal(terms, 1, None, above_dark=False).mean
    return {"pixels": rates.pixels, "saturated": rates.saturated, **_unless_missing(columns, terms)}


def ratio_columns(
    first: RegionRates, second: RegionRates, backgrounds: list[RegionRates], level: float
) -> Columns:
    """The light of `first` over that of `second`. They have no background, one together, or one each."""
    terms = RegionRates.stack([first, second, *backgrounds], 0)
    own = (2, 1 + len(backgrounds)) if backgrounds else (None, None)
    top, bottom = (_signal(terms, term, own[term], above_dark=True) for term in (0, 1))
    tails = (1 - level) / 2, (1 + level) / 2
    lower, upper, brighter = answers = np.empty((3, *first.alpha.shape))
    plain = (terms.shift == terms.dark).all(axis=0) & (not backgrounds)
    if not plain.all():
        answers[:2] = [top.ratio_quantile(bottom, p) for p in tails]
        answers[2] = top.mixed(1, bottom, -1).probability_positive()
    # Plain counts have an exact answer: the first one's share of two gammas is a beta variable.
    share, (unit, other_unit) = Beta(*terms.alpha[:2, plain]), (terms.scale / terms.beta)[:2, plain]
    answers[:2, plain] = [unit / other_unit * part / (1 - part) for part in map(share.quantile, tails)]
    answers[2, plain] = share.probability_above(other_unit / (unit + other_unit))
    open_background = terms.unbounded[2:].any(axis=0)
    columns = {
        "ratio": top.mean / np.where(bottom.mean > 0, bottom.mean, np.nan),
        "lower": np.where(second.unbounded, np.minimum(lower, 0), lower),
        "upper": np.where(second.unbounded, np.maximum(upper, 0), upper),
        "probability_brighter": np.where(terms.unbounded.any(axis=0), np.nan, brighter),
    }
    columns["lower"][open_background] = -np.inf
    columns["upper"][open_background | first.unbounded] = np.inf
    return _unless_missing(columns, terms)


def _signal(terms: RegionRates, term: int, background: int | None, *, above_dark: bool) -> Combination:
    signs = np.zeros(len(terms.alpha))
    signs[term] = 1
    if background is not None:
        signs[background] = -1
    signs = signs.reshape(-1, *[1] * (terms.alpha.ndim - 1))
    # Within a difference the dark level cancels, unless it is a map.
    shift = terms.shift - terms.dark if above_dark or background is not None else terms.shift
    return Combination(Gamma(terms.alpha, terms.beta), signs * terms.scale, (signs * shift).sum(axis=0))


def _unless_missing(columns: Columns, terms: RegionRates) -> Columns:
    present = terms.pixels.all(axis=0)
    return {name: np.where(present, values, np.nan) for name, values in columns.items()}
