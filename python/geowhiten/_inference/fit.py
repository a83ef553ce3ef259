"""One whole fit, from checked arrays to its result."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._covariance.base import Covariance
from .._covariance.families import Exponential
from .._geometry.space import Space
from .._inputs.checks import Indices, Reals
from .._vecchia.operator import Ordering
from .choice import choose
from .likelihood import Point
from .result import CovarianceFit
from .search import Search
from .survey import PILOT, Survey
from .trend import Basis, Trend, gram


@dataclass(frozen=True)
class Observations:
    """Checked training data."""

    space: Space
    sites: Reals
    y: Reals
    features: Reals  # (n, p), of the linear trend
    noise: Reals
    mean: float | None = None  # a known intercept

    def take(self, rows: Indices) -> Observations:
        noise = self.noise[rows] if self.noise.size else self.noise
        return Observations(
            self.space, self.sites[rows], self.y[rows], self.features[rows], noise, self.mean
        )


@dataclass(frozen=True)
class Estimate:
    """A fit, with what prediction can reuse of it."""

    result: CovarianceFit
    trend: Trend
    ordering: Ordering
    point: Point


def estimate(
    data: Observations,
    template: Covariance | None,
    *,
    n_neighbors: int,
    threads: int,
    seed: int = 0,
    subsample: int | None = None,
    pilot: int = PILOT,
    reml: bool = False,
    exact: bool = False,
    ordering: Ordering | None = None,
    feature_names: list[str] | None = None,
) -> Estimate:
    """Search on `pilot` conditionals, and finish on `subsample` of them or on all.

    An `ordering` of these sites is used for as long as its metric suits.
    """
    n, basis = len(data.y), Basis.of(data.features, intercept=data.mean is None)
    if n <= basis.size and (template is None or template.unknowns()):
        raise ValueError(
            f"A covariance cannot be estimated from {n} sample{'s' * (n > 1)} beside a trend of "
            f"{basis.size} term{'s' * (basis.size > 1)}. Give more rows, or a complete covariance."
        )
    # Only what least squares leaves goes to the core, so that no offset costs digits.
    level = float(data.y.mean()) if data.mean is None else data.mean
    columns = basis.design(data.features, spare=1)
    columns[:, -1] = data.y - level
    plain = gram(columns[:, :-1], columns[:, -1]) / n
    columns[:, -1] -= np.einsum("ij,j->i", columns[:, :-1], plain)
    resolution = max(1e-14 * float(np.abs(data.y).max()), 1e-100)

    size = min(subsample or n, n)
    settings = n_neighbors, seed, threads, min(pilot, size), resolution, ordering
    search = Search(Survey(data.space, data.sites, columns, data.noise, *settings), reml, exact)
    point, converged, signal = _optimum(search, template, size)

    trend = Trend(basis, level, plain + point.profile.coef, point.profile.coef_covariance)
    result = CovarianceFit.of(
        point,
        trend,
        converged=converged,
        spatial_signal=signal,
        n_rows=n,
        feature_names=feature_names,
    )
    return Estimate(result, trend, search.survey.ordering, point)


def _optimum(search: Search, template: Covariance | None, size: int) -> tuple[Point, bool, bool]:
    """The best point over all rows, whether the search converged, and whether there is a signal."""
    survey, automatic = search.survey, template is None
    if template is not None and not template.unknowns():
        return (
            search.without_climbing(template),
            True,
            any(part.variance for part in template.parts),
        )
    if (
        survey.flat
        and (point := search.without_climbing(template or Exponential())).parameters.profiled
    ):
        return point, True, False

    point = choose(search) if template is None else search.fit(template)
    point, converged = search.finish(point, size)
    if size < len(survey.sites):
        point = search.on_all_rows(point.parameters, point.vector)
    if survey.flat:
        return point, converged, False
    noise = search.independent(point)
    signal = search.penalised(point) > search.penalised(noise)
    return (noise, True, False) if automatic and not signal else (point, converged, signal)
