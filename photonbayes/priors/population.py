"""The gamma from which the tiles' rates are drawn, and how it is learnt from the tiles themselves."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from ..bayes.censored import at_least
from ..bayes.gamma import Gamma
from ..bayes.predictive import log_negative_binomial
from ..tiles import Tally

ALPHA_RANGE = (1e-2, 1e7)
"""The hierarchical prior is log-uniform in alpha over this range."""
GREATEST_MEAN = 1e9
"""And log-uniform in the mean, from one photon in all the pixels up to this."""

_NODES = 24


@dataclass(frozen=True)
class Population:
    """Candidate gammas for the rate per pixel and frame, with their probabilities. Usually there is one."""

    alpha: np.ndarray
    beta: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, gamma: Gamma) -> Population:
        return cls(np.array([gamma.alpha]), np.array([gamma.beta]), np.ones(1))

    def posterior(self, tally: Tally) -> Gamma:
        """Each tile's rate. A mixture of gammas is replaced by the one with its mean and variance."""
        total = np.maximum(tally.total, -self.alpha.min() / 2)  # Read noise can make a sum negative.
        if len(self.weights) == 1:
            rates = Gamma(self.alpha[0] + total, self.beta[0] + tally.pixels)
        else:
            rates = self._mixture(total, tally.pixels)
        where = tally.censored > 0
        if where.any():
            bounded = rates[where].update_at_least(tally.ceiling[where], times=tally.censored[where])
            rates.alpha[where], rates.beta[where] = bounded.alpha, bounded.beta
        return rates

    def _mixture(self, total: np.ndarray, pixels: np.ndarray) -> Gamma:
        """A candidate's mean is u + total * v, so the sums over candidates depend on the pixels alone."""
        numbers, which = np.unique(pixels, return_inverse=True)
        v = 1 / (self.beta + numbers[:, None])
        u = self.alpha * v
        du, dv = (term - (self.weights * term).sum(axis=1, keepdims=True) for term in (u, v))
        terms = np.stack([u, v, u * v + du**2, v**2 + 2 * du * dv, dv**2])
        m0, m1, v0, v1, v2 = (self.weights * terms).sum(axis=2)[:, which.reshape(pixels.shape)]
        return Gamma.from_moments(m0 + total * m1, v0 + total * (v1 + total * v2))


@dataclass(frozen=True)
class Census:
    """The kinds of tile in some data, and how many there are of each."""

    kinds: Tally
    number: np.ndarray

    @classmethod
    def take(cls, tallies: list[Tally], *, exact: bool = False) -> Census:
        """Unless `exact`, tiles whose sums differ by under a thirtieth of their noise count as one kind."""
        columns = np.hstack([np.reshape(tally, (4, -1)) for tally in tallies])
        columns = columns[:, columns[1] + columns[2] > 0]
        if exact:
            return cls(Tally(*columns), np.ones(columns.shape[1]))
        total, pixels, censored, _ = columns
        step = np.round(64 * np.sign(total) * np.sqrt(np.abs(total)))
        keys = (step * (pixels.max(initial=0) + 1) + pixels) * (censored.max(initial=0) + 1) + censored
        _, which, number = np.unique(keys, return_inverse=True, return_counts=True)
        return cls(Tally(*(np.bincount(which, column) / number for column in columns)), number)

    def log_evidence(self, gamma: Gamma) -> float:
        """The probability of the pixels, less the factor of 1 / count! for each, which all tilings share."""
        kinds = self.kinds
        total = np.maximum(kinds.total, 0)
        bounds = at_least(gamma.alpha + total, gamma.beta + kinds.pixels, kinds.ceiling, kinds.censored)
        return float(self._known(gamma.alpha, gamma.beta) + (self.number * bounds.log_evidence).sum())

    def best_gamma(self) -> Gamma:
        """The gamma of greatest evidence, among those that claim no more than all other tiles could tell."""
        kinds = self.kinds
        if not kinds.pixels.any():
            ceiling = np.average(kinds.ceiling, weights=self.number) if len(self.number) else 1
            return Gamma(1, 1 / max(ceiling, 1))
        at_face_value = Tally(
            kinds.total + kinds.bounds, kinds.pixels + kinds.censored, *[0 * kinds.total] * 2
        )
        gamma = Census(at_face_value, self.number)._maximise()
        for _ in range(10 if kinds.censored.any() else 0):
            last, gamma = gamma, self._uncensored(gamma)._maximise()
            if np.allclose([last.mean, last.std], [gamma.mean, gamma.std], rtol=3e-3, atol=0):
                break
        return gamma

    def integrate(self) -> tuple[Population, float]:
        """The posterior of the gamma's two parameters on a grid, and the evidence integrated over them."""
        best = self.best_gamma()
        if not self.kinds.pixels.any():
            return Population.of(best), self.log_evidence(best)
        plain = self._uncensored(best)
        shapes = np.log(ALPHA_RANGE)
        means = np.log([1 / (self.number * (self.kinds.pixels + self.kinds.censored)).sum(), GREATEST_MEAN])

        def across_means(log_alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            alpha = np.exp(log_alpha)[:, None]
            limits = np.broadcast_to(means, (len(alpha), 2))
            return _bulk(lambda log_mean: plain._known(alpha, alpha / np.exp(log_mean)), limits)

        log_alpha, _ = _bulk(lambda nodes: special.logsumexp(across_means(nodes)[1], axis=1), shapes)
        log_mean, log_mass = across_means(log_alpha)
        log_mass += np.log((log_alpha[1] - log_alpha[0]) / np.ptp(shapes) / np.ptp(means))
        weights = special.softmax(log_mass)
        kept = weights > 1e-9
        alpha = np.broadcast_to(np.exp(log_alpha)[:, None], weights.shape)[kept]
        censoring = self.log_evidence(best) - plain.log_evidence(best)
        population = Population(alpha, alpha / np.exp(log_mean[kept]), weights[kept] / weights[kept].sum())
        return population, float(special.logsumexp(log_mass)) + censoring

    def _known(self, alpha: np.ndarray, beta: np.ndarray) -> np.ndarray:
        """The evidence of the known counts: each sum's negative binomial times its multinomial."""
        seen = self.kinds.pixels > 0
        total, pixels = np.maximum(self.kinds.total[seen], 0), self.kinds.pixels[seen]
        sums = log_negative_binomial(total, np.expand_dims(alpha, -1), np.expand_dims(beta, -1) / pixels)
        return (self.number[seen] * (sums + special.gammaln(total + 1) - total * np.log(pixels))).sum(axis=-1)

    def _uncensored(self, gamma: Gamma) -> Census:
        """Tiles of known counts that have the same posteriors under this prior (expectation propagation)."""
        kinds, posterior = self.kinds, Population.of(gamma).posterior(self.kinds)
        total = np.where(kinds.censored > 0, posterior.alpha - gamma.alpha, kinds.total)
        pixels = np.where(kinds.censored > 0, np.maximum(posterior.beta - gamma.beta, 1e-9), kinds.pixels)
        return Census(Tally(total, pixels, 0 * total, 0 * total), self.number)

    def _maximise(self) -> Gamma:
        total, pixels, number = self.kinds.total, self.kinds.pixels, self.number
        pooled = max((number * total).sum() / (number * pixels).sum(), 0)
        # Where the tiles differ by no more than their noise, the evidence grows with alpha for ever. The
        # limit is Jeffreys' posterior from the other tiles, which keeps the intervals from collapsing.
        others = max((number * pixels).sum() - pixels.max(), pixels.max() / 1000)
        surest = Gamma(0.5 + pooled * others, others)
        if pooled == 0 or number.sum() == 1:
            return surest

        def best_mean(alpha: np.ndarray) -> np.ndarray:
            mean = np.full_like(alpha, pooled)
            for _ in range(8):
                trust = number / (alpha[:, None] + pixels * mean[:, None])
                mean = np.maximum((trust * total).sum(axis=1) / (trust * pixels).sum(axis=1), pooled * 1e-6)
            return mean

        low, high = 1e-4, surest.alpha
        for _ in range(7):
            alpha = np.geomspace(low, high, 11)
            beta = alpha / best_mean(alpha)
            best = int(np.argmax(self._known(alpha, beta)))
            low, high = alpha[max(best - 1, 0)], alpha[min(best + 1, 10)]
        return surest if high == surest.alpha else Gamma(alpha[best], beta[best])


def _bulk(
    log_density: Callable[[np.ndarray], np.ndarray], limits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Midpoint rules that close in on the bulk of densities with one peak: the nodes and their log mass."""
    low, high = limits[..., :1], limits[..., 1:]
    for _ in range(12):
        step = (high - low) / _NODES
        nodes = low + step * (np.arange(_NODES) + 0.5)
        values = log_density(nodes)
        bulk = values > values.max(axis=-1, keepdims=True) - 14
        if bulk.sum(axis=-1).min() >= 0.6 * _NODES:
            break
        low = np.maximum(low, np.where(bulk, nodes, np.inf).min(axis=-1, keepdims=True) - step)
        high = np.minimum(high, np.where(bulk, nodes, -np.inf).max(axis=-1, keepdims=True) + step)
    return nodes, values + np.log(step)
