"""A covariance and its derivatives, in the form that the core takes."""

from __future__ import annotations

import functools
from typing import Literal, NamedTuple

import numpy as np

from .. import _core
from .._inputs.checks import Reals


class Component(NamedTuple):
    formula: str  # a closed form of cpp/covariance/families.cpp, or "table"
    variance: float
    length: float
    table: Reals


class Kernel(NamedTuple):
    metric: Reals
    components: list[Component]
    nugget: float

    @property
    def total(self) -> float:
        return sum(component.variance for component in self.components) + self.nugget


class Derivative(NamedTuple):
    """A Parameter of cpp/vecchia/likelihood.hpp."""

    by: Literal["variance", "length", "shape", "nugget", "metric"]
    component: int = 0
    change: Reals = np.empty((0, 0))


@functools.lru_cache(maxsize=16)
def tabulate(formula: str, shape: float) -> Reals:
    return _core.tabulate(formula, shape)
