"""The unknowns of a covariance as one bounded vector.

Lengths, shapes and variances are logarithms. The nugget is a plain ratio to the variance, so that
it can reach its floor. Anisotropy is the point h (cos 2a, sin 2a), for a long axis at angle a and a
ratio exp(-2 h); with the length taken as the geometric mean, isotropy is then an ordinary point.
"""

from __future__ import annotations

import copy
import math
from typing import Any, NamedTuple

import numpy as np

from .._covariance.base import Covariance, Sum, tabulate
from .._geometry.space import Space
from .._inputs.checks import Reals
from .survey import Derivative, Scales

NUGGET_FLOOR = 1e-9  # of the variance

_NO_CHANGE = np.empty((0, 0))


class Entry(NamedTuple):
    kind: str  # length, shape, variance, nugget, stretch or axis
    of: int  # the part of a sum; or which of the two stretches; or the axis
    lower: float
    upper: float


def free_axes(template: Covariance, space: Space) -> range:
    """The coordinates whose length scale is estimated apart from the first one's."""
    count = len(space.columns)
    if count < 3 or any(part.length_scale is not None for part in template.parts):
        return range(0)
    if space.geographic or template.stretch:
        return range(2, count)
    return range(1, count if template.anisotropy is True else 0)


def axis_ratios(template: Covariance, space: Space, extents: Reals) -> list[float]:
    """Each axis's length scale over the first: as given, or else to start from."""
    for part in template.parts:
        if part.length_scale is not None:
            return [length / part.lengths()[0] for length in part.lengths()]
    if not (axes := free_axes(template, space)):
        return [1.0]
    first = extents[: axes.start + space.geographic].max() or extents.max() or 1
    return [1.0] * axes.start + [
        float(extents[axis + space.geographic] / first or 1) for axis in axes
    ]


class Parameters:
    """The unknowns of a template whose anisotropy is no longer "auto".

    Where no absolute variance is known the overall scale is `profiled`: the first variance is held
    at 1, and the likelihood finds the best factor in closed form.
    """

    def __init__(
        self, template: Covariance, space: Space, scales: Scales, extents: Reals, noisy: bool
    ) -> None:
        self.template, self.space, self.scales, self.extents = template, space, scales, extents
        parts = template.parts
        self.profiled = not (noisy or template.nugget) and all(p.variance is None for p in parts)
        self._ratios = axis_ratios(template, space, extents)
        self._all_lengths_free = all(part.length_scale is None for part in parts)

        unit = 0 if self.profiled else math.log(scales.variance)
        lengths = math.log(scales.closest / 20), math.log(scales.extent * 100)
        entries = []
        for index, part in enumerate(parts):
            if part.length_scale is None:
                entries.append(Entry("length", index, *lengths))
            if part.shape_name and part.shape is None:
                entries.append(Entry("shape", index, *np.log(part.shape_search[::2])))
            if part.variance is None and not (self.profiled and index == 0):
                entries.append(Entry("variance", index, unit - 16, unit + 16))
        if template.nugget is None:
            entries.append(Entry("nugget", 0, NUGGET_FLOOR, 1e5 if self.profiled else 1e12))
        axes = free_axes(template, space)
        if template.anisotropy is True and space.dimensions > 1 and 1 not in axes:
            entries += [Entry("stretch", which, -2.3, 2.3) for which in range(2 - space.wide)]
        for axis in axes:
            start = math.log(self._ratios[axis])
            entries.append(Entry("axis", axis, min(start - 12, 0), max(start + 12, 0)))
        self.entries = entries
        self.lower, self.upper = (np.array([entry[end] for entry in entries]) for end in (2, 3))
        self.is_ratio = np.array([entry.kind == "nugget" for entry in entries], dtype=bool)

    def encode(self, covariance: Covariance) -> Reals:
        """The vector nearest to a complete covariance with the template's parts."""
        parts = covariance.parts
        azimuth, ratio = covariance.stretch or (0, 1)
        size, angle = -math.log(ratio) / 2, math.radians(2 * (90 - azimuth))
        size *= self.template.stretch is None
        variances = [part.variance or 1e-9 * self.scales.variance for part in parts]
        values = []
        for kind, index, *_ in self.entries:
            if kind == "length":
                value = math.log(parts[index].lengths()[0]) - size * self._all_lengths_free
            elif kind == "shape":
                value = math.log(parts[index].shape or 1)
            elif kind == "variance":
                value = math.log(variances[index] / (variances[0] if self.profiled else 1))
            elif kind == "nugget":
                value = (covariance.nugget or 0) / self._nugget_unit(covariance)
            elif kind == "stretch":
                value = size * (math.cos, math.sin)[index](angle)
            else:
                lengths = parts[0].lengths()
                given = len(lengths) > 1
                value = math.log(lengths[index] / lengths[0] if given else self._ratios[index])
                value += size * given
            values.append(value)
        return np.clip(values, self.lower, self.upper)

    def decode(self, vector: Reals, scale: float = 1.0) -> Covariance:
        """The complete covariance, with a profiled one multiplied by `scale`."""
        values = {
            entry[:2]: float(value) for entry, value in zip(self.entries, vector, strict=True)
        }
        lengths, anisotropy = self._geometry(values)
        parts = [copy.copy(part) for part in self.template.parts]
        for index, part in enumerate(parts):
            if part.length_scale is None:
                part.length_scale = (
                    tuple(lengths[index]) if lengths[index][1:] else lengths[index][0]
                )
            if part.shape_name and part.shape is None:
                shape = min(math.exp(values["shape", index]), part.shape_search[2])
                setattr(part, part.shape_name, max(shape, part.shape_search[0]))
            if part.variance is None:
                part.variance = scale * math.exp(values.get(("variance", index), 0))
        nugget = self.template.nugget
        if nugget is None:
            nugget = values["nugget", 0] * self._nugget_unit(*parts)
        for part in parts:
            part.nugget = nugget
            part.anisotropy = anisotropy
            part.geographic = self.space.geographic
        return parts[0] if len(parts) == 1 else Sum(*parts)

    def derivatives(self, vector: Reals, covariance: Covariance) -> tuple[list[Derivative], Reals]:
        """What the core is to differentiate by, and the Jacobian of that by the vector."""
        wanted: list[Derivative] = []
        jacobian = np.eye(len(vector))
        for position, (kind, index, *_) in enumerate(self.entries):
            if kind in ("stretch", "axis"):
                wanted.append(("metric", 0, self._metric_change(vector, position)))
            elif kind == "shape":
                part = covariance.parts[index]
                up, down = (
                    tabulate(part.formula, (part.shape or 1) * math.exp(h)) for h in (1e-4, -1e-4)
                )
                wanted.append((kind, index, (up - down) / 2e-4))
            else:
                wanted.append((kind, index, _NO_CHANGE))
            if kind == "nugget":
                jacobian[position, position] = self._nugget_unit(covariance)
                for column, entry in enumerate(self.entries):
                    if entry.kind == "variance":
                        variance = covariance.parts[entry.of].variance
                        jacobian[position, column] = vector[position] * variance
        return wanted, jacobian

    def estimates(self, vector: Reals, scale: float) -> dict[str, Any]:
        """The values that are not given, by their public names."""
        given = self.template.values()
        values = self.decode(vector, scale).values()
        return {name: value for name, value in values.items() if given.get(name) is None}

    def name(self, entry: Entry) -> str:
        """The public name of the parameter that an entry decides."""
        if entry.kind in ("nugget", "stretch"):
            return "nugget" if entry.kind == "nugget" else "ratio"
        index = 0 if entry.kind == "axis" else entry.of
        prefix = ("first__", "second__")[index] if len(self.template.parts) == 2 else ""
        names = {"shape": self.template.parts[index].shape_name, "variance": "variance"}
        return f"{prefix}{names.get(entry.kind, 'length_scale')}"

    def _nugget_unit(self, *covariances: Covariance) -> float:
        variances = [part.variance or 0 for covariance in covariances for part in covariance.parts]
        return sum(variances) or self.scales.variance

    def _geometry(self, values: dict[tuple[Any, ...], float]) -> tuple[list[list[float]], Any]:
        """Each part's length scales, and the anisotropy."""
        anisotropy, size = self.template.stretch or False, 0.0
        if ("stretch", 0) in values:
            p, q = values["stretch", 0], values.get(("stretch", 1), 0.0)
            anisotropy = (
                (90 - math.degrees(math.atan2(q, p)) / 2) % 180,
                math.exp(-2 * math.hypot(p, q)),
            )
            size = math.hypot(p, q) * self._all_lengths_free
        ratios = [
            math.exp(values["axis", axis] - size) if ("axis", axis) in values else ratio
            for axis, ratio in enumerate(self._ratios)
        ]
        firsts = [
            math.exp(values["length", index] + size)
            if part.length_scale is None
            else part.lengths()[0]
            for index, part in enumerate(self.template.parts)
        ]
        return [[first * ratio for ratio in ratios] for first in firsts], anisotropy

    def _metric_change(self, vector: Reals, position: int) -> Reals:
        """How a squared distance changes with one entry, by differences of the small matrix."""

        def metric(step: float) -> Reals:
            values = {entry[:2]: float(v) for entry, v in zip(self.entries, vector, strict=True)}
            values[self.entries[position][:2]] += step
            lengths, anisotropy = self._geometry(values)
            return self.space.metric(lengths[0], anisotropy or None) / lengths[0][0]

        # Only M'M is smooth: M itself turns with the azimuth, which jumps at isotropy.
        back = np.linalg.inv(metric(0))
        up, down = metric(1e-5) @ back, metric(-1e-5) @ back
        change: Reals = (up.T @ up - down.T @ down) / 2e-5
        return change
