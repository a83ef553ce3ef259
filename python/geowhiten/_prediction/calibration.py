"""The distribution of held-out errors, in units of their kriging standard deviation."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from .._inputs.checks import Reals
from .._responses.transforms import Transform


@dataclass(frozen=True)
class Calibration:
    transform: Transform
    scores: Reals  # normal scores, rising
    quantiles: Reals  # the errors at those scores
    nodes: Reals  # with `masses`, a quadrature rule for the errors
    masses: Reals
    highest: float  # of the transformed training response
    correction: float  # on the back-transformed mean

    @classmethod
    def of(cls, transform: Transform, y: Reals, mean: Reals, spread: Reals) -> Calibration:
        """From the response, and its transform's held-out mean and kriging deviation."""
        z, n = transform.forward(y), len(y)
        errors, scores = np.sort((z - mean) / spread), ndtri(np.arange(1, n + 1) / (n + 1))
        # Steps of equal normal score keep the tails, which carry a back-transformed mean.
        starts = np.unique(np.floor(scores * 6), return_index=True)[1]
        counts = np.diff(starts, append=n)
        kept = np.unique(np.append(np.unique(np.floor(scores * 100), return_index=True)[1], n - 1))
        nodes = np.add.reduceat(errors, starts) / counts
        result = cls(transform, scores[kept], errors[kept], nodes, counts / n, float(z.max()), 1.0)
        if transform.floor < 0:
            return result
        # The errors' shape can vary with the level, as for counts. Match the held-out total.
        total = result.moments(mean, spread)[0].sum()
        return replace(result, correction=float(y.sum() / total) if total else 1.0)

    def moments(self, mean: Reals, spread: Reals) -> tuple[Reals, Reals]:
        """The mean and standard deviation on the response's own scale."""
        if self.transform.name is None:
            return mean, spread * self._scale
        centre = self.transform.inverse(mean)
        # One wild error, stretched by a wide deviation, must not be exponentiated into the mean.
        ceiling = np.maximum(self.highest, mean + 4 * self._scale * spread)
        first, second = np.zeros((2, len(mean)))
        for node, mass in zip(self.nodes, self.masses, strict=True):
            offset = self.transform.inverse(np.minimum(mean + node * spread, ceiling)) - centre
            first += mass * offset
            second += mass * offset**2
        return self.correction * (centre + first), np.sqrt((second - first**2).clip(0))

    def interval(self, mean: Reals, spread: Reals, level: float) -> Reals:
        """(t, 2) Beyond the most extreme errors seen, the tails go on as normal ones."""
        wanted = ndtri(0.5 + level / 2) * np.array([-1, 1])
        beyond = wanted - wanted.clip(self.scores[0], self.scores[-1])
        errors = np.interp(wanted, self.scores, self.quantiles) + beyond * self._scale
        return self.transform.inverse(mean[:, None] + spread[:, None] * errors)

    @property
    def _scale(self) -> float:
        return float(np.sqrt(self.masses @ self.nodes**2))
