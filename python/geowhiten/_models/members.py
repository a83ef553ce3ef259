"""The two kinds of fitted predictor that a SpatialRegressor weighs."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._covariance.base import Covariance
from .._inputs.checks import Reals
from .._prediction.field import Cached, Field
from .._vecchia.sources import Sources
from .layout import Inputs, Layout
from .learners import mean_prediction, takes_encoded


@dataclass(frozen=True)
class Kriged:
    """Trend + kriged residual. With learners, their mean is one more column of the trend."""

    layout: Layout
    field: Field
    learners: list[Any]

    @property
    def covariance(self) -> Covariance:
        return self.field.covariance

    def residuals(self) -> Reals:
        return self.field.residuals()

    def predict(self, inputs: Inputs, threads: int) -> tuple[Reals, Reals]:
        """The mean and the kriging variance."""
        features = inputs.trend
        if self.learners:
            table = self.layout.for_learner(inputs, takes_encoded(self.learners[0]))
            features = np.column_stack([features, mean_prediction(self.learners, table, threads)])
        return self.field.predict(inputs.sites, features, True, threads)


@dataclass(frozen=True)
class Whitened(Cached):
    """Learners of whitened rows, whose predictions are re-correlated."""

    layout: Layout
    covariance: Covariance
    n_neighbors: int
    sites: Reals
    noise: Reals
    features: Reals  # from Layout.to_whiten
    level: float
    response: Reals  # less the level
    learners: list[Any]

    def residuals(self) -> Reals:
        """From the least squares plane; the learner has no trend on the original scale."""
        return (
            self.response
            - self.features @ np.linalg.lstsq(self.features, self.response, rcond=None)[0]
        )

    @functools.cached_property
    def _pooled(self) -> tuple[Sources, Reals, Reals]:
        sources = Sources(self.sites, self.noise, self.covariance.kernel(self.layout.space))
        return sources, sources.pool(self.features), sources.pool(self.response)

    def predict(self, inputs: Inputs, threads: int) -> tuple[Reals, Reals]:
        """The mean and the kriging variance."""
        sources, features, response = self._pooled
        operator = sources.condition(inputs.sites, self.n_neighbors, threads)
        white = operator.whiten(self.layout.to_whiten(inputs), features, threads)
        table = self.layout.whitened(inputs, takes_encoded(self.learners[0]), white)
        mean = operator.recorrelate(
            mean_prediction(self.learners, table, threads), response, threads
        )
        return self.level + mean, operator.by_row(operator.variance) * sources.kernel.total


Member = Kriged | Whitened
