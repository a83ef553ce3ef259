"""Weighing methods by their held-out errors."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable

import numpy as np

from .._inputs.checks import Reals


def weigh(errors: dict[str, Reals]) -> dict[str, float]:
    """The weights, at least 0 and adding to 1, with the least squared error.

    Each method but the linear one must pay for its place, as a parameter does under the BIC.
    """
    n = len(errors["linear"])
    best, weights = math.inf, {"linear": 1.0}
    for size in range(1, len(errors) + 1):
        for names in itertools.combinations(errors, size):
            table = np.array([errors[name] for name in names])
            steps = np.linalg.lstsq((table[1:] - table[0]).T, -table[0], rcond=None)[0]
            shares = np.append(1 - steps.sum(), steps)
            price = math.log(n) * sum(name != "linear" for name in names)
            score = n * math.log(np.square(shares @ table).mean() + 1e-300) + price
            if shares.min() > 0 and score < best:
                best, weights = score, dict(zip(names, shares.tolist(), strict=True))
    return weights


def blend(parts: Iterable[tuple[float, Reals, Reals]]) -> tuple[Reals, Reals]:
    """From each method's weight, mean and kriging variance, one mean and one kriging deviation."""
    mean, spread = sum(
        weight * np.array([mean, np.sqrt(variance)]) for weight, mean, variance in parts
    )  # type: ignore[misc]
    return mean, spread
