"""Kriging the latent field of a response that is not Gaussian."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._inference.latent import Fitter, LatentFit
from .._inference.observations import Observations
from .._inputs.checks import Indices, Reals
from .._responses.distribution import Latent
from .._responses.likelihood import Likelihood
from .._vecchia.operator import distinct_sites
from .automatic import FieldFitter
from .field import Field
from .pooled import PooledField


def latent_fitter(settings: FieldFitter, data: Observations, likelihood: Likelihood) -> Fitter:
    exact = settings.prediction_neighbors is None
    options = settings.threads, settings.seed, settings.reml, exact, settings.continuous
    return Fitter(data, likelihood, settings.fit_neighbors, *options)


@dataclass(frozen=True)
class LatentField:
    field: Field  # of the stand-ins
    link: str
    dispersion: float

    @classmethod
    def of(cls, found: LatentFit, settings: FieldFitter) -> LatentField:
        data, likelihood = found.data, found.point.state.likelihood
        solver = settings.prediction_neighbors, settings.continuous
        if len(distinct_sites(data.sites)[0]) < len(data.sites):
            field: Field = PooledField(data, found.covariance, found.trend, *solver)
        else:
            data = replace(data, repeat_variance=None)
            field = Field(data, found.covariance, found.trend, *solver)
        return cls(field, likelihood.link, likelihood.dispersion)

    def on_rows(self, found: LatentFit, rows: Indices, threads: int) -> LatentField:
        """From some of the stand-ins of its fit, under the same covariance."""
        trend = found.trend_of(rows, threads)
        return replace(
            self, field=replace(self.field, data=self.field.data.take(rows), trend=trend)
        )

    def predict(self, sites: Reals, features: Reals, threads: int, latent: bool = False) -> Latent:
        """With `latent`, the nugget is left out."""
        mean, variance = self.field.predict(sites, features, True, threads, latent)
        kernel = self.field.kernel
        own = np.minimum(variance, kernel.total - kernel.nugget if latent else kernel.total)
        found = Latent(mean, np.maximum(own, 1e-12 * kernel.total), self.dispersion)
        # The rest is doubt about the trend, as for a class with no counts. It must not be
        # exponentiated into the mean.
        if self.link == "log":
            return widened(found, variance - own, self.link)
        return found._replace(variance=found.variance + variance - own)


def widened(field: Latent, variance: Reals, link: str) -> Latent:
    """With this much more variance, and nearly the same mean on the response's scale."""
    mean, total = field.mean, field.variance + variance
    if link == "log":
        mean = mean - variance / 2
    elif link == "logit":  # the logistic curve is close to a normal one with the variance 2.9
        mean = mean * np.sqrt((2.9 + total) / (2.9 + field.variance))
    return Latent(mean, total, field.dispersion)
