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
from .layout import Layout, Rows
from .learners import mean_prediction


@dataclass(frozen=True)
class Kriged:
    """Trend + kriged residual. With learners, their mean is one more column of the trend."""

    field: Field
    learners: list[Any]
    notes: list[str]

    @property
    def covariance(self) -> Covariance:
        return self.field.covariance

    def residuals(self) -> Reals:
        return self.field.residuals()

    def predict(self, rows: Rows, threads: int) -> tuple[Reals, Reals]:
        """The mean and the kriging variance."""
        features = rows.trend
        if self.learners:
            features = np.column_stack([features, mean_prediction(self.learners, rows.table)])
        return self.field.predict(rows.sites, features, True, threads)


@dataclass(frozen=True)
class Whitened(Cached):
    """Learners of whitened rows, whose predictions are re-correlated."""

    layout: Layout
    covariance: Covariance
    n_neighbors: int
    sites: Reals
    noise: Reals
    features: Reals  # from Rows.to_whiten
    level: float
    response: Reals  # less the level
    learners: list[Any]
    notes: list[str]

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

    def predict(self, rows: Rows, threads: int) -> tuple[Reals, Reals]:
        """The mean and the kriging variance."""
        sources, features, response = self._pooled
        operator = sources.condition(rows.sites, self.n_neighbors, threads)
        table = self.layout.whitened_table(
            rows, operator.whiten(rows.to_whiten(), features, threads)
        )
        mean = operator.recorrelate(mean_prediction(self.learners, table), response, threads)
        return self.level + mean, operator.by_row(operator.variance) * sources.kernel.total


Member = Kriged | Whitened
