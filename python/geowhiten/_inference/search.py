"""Finding the optimum of one template: starts, geometry, and ever larger samples."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .._covariance.base import Covariance
from .._covariance.families import Exponential
from .._inputs.checks import Reals
from .._vecchia.operator import NotPositiveDefiniteError
from .likelihood import Point
from .parameters import Parameters, axis_ratios
from .scoring import climb
from .survey import Summable, Survey

ROUGHLY = 0.02  # the log-likelihood that a pilot fit may leave behind


@dataclass(frozen=True)
class Search:
    survey: Survey
    reml: bool
    exact: bool = False  # whether to finish on the dense likelihood

    @property
    def rows(self) -> int:
        """The number of conditionals on which models are compared."""
        return min(self.survey.pilot, len(self.survey.sites))

    def parameters(self, template: Covariance) -> Parameters:
        survey = self.survey
        return Parameters(
            template, survey.space, survey.scales, survey.extents, survey.noise.size > 0
        )

    def evidence(self, richer: Point, plainer: Point) -> float:
        """The gain on the pilot sample, less the BIC's price for the further unknowns."""
        gain = (richer.value - plainer.value) / self.survey.sample(self.rows).weight
        return gain - (richer.unknowns - plainer.unknowns) * math.log(self.rows) / 2

    def penalised(self, point: Point) -> float:
        """The log-likelihood of all rows, less the BIC's price for the unknowns."""
        return point.value - point.unknowns * math.log(len(self.survey.sites)) / 2

    def on_all_rows(self, parameters: Parameters, vector: Reals) -> Point:
        return Point.at(self._all_rows(), parameters, vector, self.reml)

    def without_climbing(self, template: Covariance) -> Point:
        """For a template with no unknowns, or data that say nothing about them."""
        if isinstance(template.anisotropy, str):
            template = template.replace(anisotropy=False)
        self._prepare(template)
        parameters = self.parameters(template)
        return self.on_all_rows(parameters, next(_starts(parameters)))

    def independent(self, rival: Point) -> Point:
        """The best model of noise alone, on all rows."""
        lengths = rival.covariance.parts[0].length_scale
        parameters = self.parameters(
            Exponential(length_scale=lengths, variance=0, anisotropy=False)
        )
        return climb(
            self.survey.unlinked(), self.reml, parameters, np.ones(1), 1e-6 * self.rows**0.5
        )[0]

    def fit(self, template: Covariance) -> Point:
        """The optimum on the pilot sample, with "auto" anisotropy decided."""
        space = self.survey.space
        if isinstance(template.anisotropy, str):
            free = all(part.length_scale is None for part in template.parts)
            if not free or space.dimensions == 1:
                return self.fit(template.replace(anisotropy=False))
            stretched = self.fit(template.replace(anisotropy=True))
            plain = self.explore(template.replace(anisotropy=False), stretched.covariance)
            if self.evidence(stretched, plain) > 0:
                return stretched
            return self.settle(plain)
        self._prepare(template)
        return self.settle(self.explore(template))

    def settle(self, point: Point) -> Point:
        """Choose neighbours in the metric that was found, and fit again, until both agree."""
        for _ in range(4):
            if not self.survey.follow(point.covariance.kernel(self.survey.space).metric):
                break
            point = self.explore(point.template, point.covariance)
        return point

    def explore(self, template: Covariance, *guesses: Covariance, grid: bool = True) -> Point:
        """Climb on the pilot sample from the most promising starts, and keep the highest."""
        parameters, sample = self.parameters(template), self.survey.sample(self.rows)
        vectors = [parameters.encode(guess) for guess in guesses]
        ranked = self._rank(parameters, [*vectors, *(_starts(parameters) if grid else ())])
        # Few rows leave room for several peaks, and they are cheap to climb.
        climbs = 3 if self.rows <= 400 else 2 if self.rows <= 1_500 else 1
        climbs += 3 * any(part.rugged for part in template.parts)
        tolerance = ROUGHLY * sample.weight
        peaks = [
            climb(sample, self.reml, parameters, start, tolerance)[0] for start in ranked[:climbs]
        ]
        return max(peaks, key=lambda peak: peak.value)

    def finish(self, point: Point, size: int) -> tuple[Point, bool]:
        """Carry a pilot optimum to `size` conditionals, through samples that grow twentyfold."""
        steps = math.ceil(math.log(size / self.rows, 20)) if size > self.rows else 1
        for step in reversed(range(steps)):
            sample = self.survey.sample(size // 20**step)
            tolerance = final_tolerance(size) * sample.weight
            point, converged = climb(sample, self.reml, point.parameters, point.vector, tolerance)
        if self.exact:
            tolerance = min(0.05, 1e-8 + (size / 10_000) ** 3)
            return climb(self._all_rows(), self.reml, point.parameters, point.vector, tolerance)
        return point, converged

    def _all_rows(self) -> Summable:
        sample = self.survey.sample(len(self.survey.sites))
        if not self.exact:
            return sample
        from .dense import Dense  # only this needs SciPy

        return Dense(sample)

    def _prepare(self, template: Covariance) -> None:
        ratios = axis_ratios(template, self.survey.space, self.survey.extents)
        self.survey.follow(self.survey.space.metric(ratios, template.stretch))

    def _rank(self, parameters: Parameters, vectors: Sequence[Reals]) -> list[Reals]:
        """The starts that can be factored, best first."""
        if len(vectors) == 1:
            return list(vectors)
        sample, points = self.survey.sample(min(self.rows, 1_000)), []
        for vector in vectors:
            try:
                points.append(Point.at(sample, parameters, vector, self.reml, slopes=False))
            except NotPositiveDefiniteError as error:
                failure = error
        if not points:
            raise failure
        return [point.vector for point in sorted(points, key=lambda point: -point.value)]


def final_tolerance(rows: int) -> float:
    """Tight where passes are cheap, and never more than a fifth of a standard error."""
    return min(0.02, 1e-8 + (rows / 500_000) ** 2)


def _starts(parameters: Parameters) -> Iterator[Reals]:
    """Lengths from the sites' spacing to their extent, each with a small and a large nugget."""
    template, scales = parameters.template, parameters.scales
    factor = 1.6 if any(part.rugged for part in template.parts) else 4
    shortest, longest = min(2 * scales.closest, scales.extent / 8), scales.extent / 2
    count = min(math.ceil(math.log(longest / shortest, factor)) + 1, 16)
    lengths = np.log(np.geomspace(shortest, longest, count))
    free = [entry.of for entry in parameters.entries if entry.kind == "length"]
    choices = list(itertools.permutations(lengths, len(free)))
    nuggets = (0.05, 1.0) if template.nugget is None else (0.0,)
    ratios = axis_ratios(template, parameters.space, parameters.extents)
    for chosen, nugget in itertools.product(choices[:: len(choices) // 30 + 1], nuggets):
        variance = scales.variance / (1 + nugget) / len(template.parts)
        values = []
        for kind, of, *_ in parameters.entries:
            if kind == "length":
                values.append(chosen[free.index(of)])
            elif kind == "shape":
                values.append(math.log(template.parts[of].shape_search[1]))
            elif kind == "variance":
                values.append(0 if parameters.profiled else math.log(variance))
            elif kind == "axis":
                values.append(math.log(ratios[of]))
            else:
                values.append(nugget if kind == "nugget" else 0)
        yield np.clip(values, parameters.lower, parameters.upper)
