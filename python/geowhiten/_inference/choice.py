"""Choosing the family when the user names none.

The likelihood is ruled by the shortest lags, and a smooth family that wins there can fail badly
across a gap. So the exponential is the default, and a richer model must both earn its parameters
and hold its own on distant targets. The early rows of the maxmin order are such targets.

The richer models are the Matern and a sum of two exponentials. A smooth part at a short scale is no
candidate: it takes the variance that makes predictions fade to the trend inside a gap.
"""

from __future__ import annotations

import numpy as np

from .._covariance.base import Family
from .._covariance.families import Exponential, Matern
from .._inputs.checks import Reals
from .._vecchia.operator import Graph, Operator
from .likelihood import Point
from .search import Search

TWO_SCALES_FROM = 500  # rows; fewer seldom pay for two more parameters
BAND_ROWS = 3_000  # the most targets tried at each distance


def choose(search: Search) -> Point:
    """The pilot optimum of the best model. The Matern, being flexible, decides the geometry."""
    matern = search.fit(Matern())
    default = Exponential(anisotropy=matern.template.anisotropy)
    exponential = search.explore(default, matern.covariance)
    rivals = [matern]
    if search.rows >= TWO_SCALES_FROM:
        rough = exponential.covariance.parts[0]
        guesses = [
            _scaled(rough, first) + _scaled(rough, second).replace(nugget=None, anisotropy="auto")
            for first, second in [(0.01, 1), (0.05, 1), (0.25, 1), (0.05, 5), (0.25, 5)]
        ]
        rivals.append(search.explore(default + Exponential(), *guesses, grid=False))

    def evidence(rival: Point) -> float:
        return search.evidence(rival, exponential)

    for rival in sorted(rivals, key=evidence, reverse=True):
        if evidence(rival) > 0 and not _fails_at_a_distance(search, rival, exponential):
            return search.settle(rival)
    return search.settle(exponential)


def _scaled(part: Family, factor: float) -> Family:
    """A part of a two-scale model: shorter ones hold less of the variance."""
    lengths = tuple(factor * length for length in part.lengths())
    return part.replace(length_scale=lengths, variance=(part.variance or 0) * min(factor, 1) / 2)


def _fails_at_a_distance(search: Search, rival: Point, default: Point) -> bool:
    """Whether the rival is clearly worse at some distance, without being far better nearby."""
    bands = list(zip(_squared_errors(search, rival), _squared_errors(search, default), strict=True))
    ratios = [np.log((ours.mean() + 1e-300) / (theirs.mean() + 1e-300)) for ours, theirs in bands]
    return any(
        (ours - theirs).sum() > 3 * (ours - theirs).std() * len(ours) ** 0.5
        and 4 * ratio > -ratios[-1]
        for (ours, theirs), ratio in zip(bands, ratios, strict=True)
    )


def _squared_errors(search: Search, point: Point) -> list[Reals]:
    """Of each site predicted from earlier ones, in bands of rank: distances halve between them."""
    survey, coef = search.survey, point.profile.coef
    graph, order = survey.ordering.graph, survey.ordering.slots
    kernel = point.covariance.kernel(survey.space)
    residuals = np.einsum("ij,j->i", survey.columns, np.append(-coef, 1))
    bands, end = [], len(order)
    while end >= 64:
        slots = order[end // 4 : end : end // BAND_ROWS + 1]
        part = Graph(graph.rows[slots], graph.neighbors[slots])
        weights = Operator.solve(survey.sites, part, survey.noise, kernel, survey.threads).weights
        errors = residuals[part.rows] - (weights * residuals[part.neighbors]).sum(axis=1)
        bands.append(errors**2)
        end //= 4
    return bands[::-1]
