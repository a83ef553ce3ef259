"""Kriging the latent field of a response that is not Gaussian."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._inference.latent import LatentFit
from .._inputs.checks import Reals
from .._responses.distribution import Latent
from .._vecchia.operator import distinct_sites
from .field import Field
from .pooled import PooledField


@dataclass(frozen=True)
class LatentField:
    field: Field  # of the stand-ins
    link: str
    dispersion: float

    @classmethod
    def of(cls, found: LatentFit, n_neighbors: int | None, balanced: bool) -> LatentField:
        data, likelihood = found.data, found.point.state.likelihood
        settings = found.covariance, found.trend, n_neighbors, balanced
        if len(distinct_sites(data.sites)[0]) < len(data.sites):
            field: Field = PooledField(data, *settings)
        else:
            field = Field(replace(data, repeat_variance=None), *settings)
        return cls(field, likelihood.link, likelihood.dispersion)

    def predict(self, sites: Reals, features: Reals, threads: int, latent: bool = False) -> Latent:
        """With `latent`, the nugget is left out."""
        mean, variance = self.field.predict(sites, features, True, threads, latent)
        if self.link == "log":
            # Doubt about the trend, as for a class with no counts, must not be exponentiated into
            # the mean. It only widens the distribution.
            mean -= (variance - self.field.kernel.total).clip(0) / 2
        return Latent(mean, np.maximum(variance, 1e-12 * self.field.kernel.total), self.dispersion)

    def trend(self, features: Reals) -> Reals:
        trend = self.field.trend
        return trend.predict(trend.basis.design(features))
