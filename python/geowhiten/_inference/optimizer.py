"""Fisher scoring within bounds."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np

from .._inputs.checks import Flags, Reals
from .._vecchia.operator import NotPositiveDefiniteError

MOST_STEPS = 100
MOST_RADIUS = 1.5  # of a step in a logarithm; longer ones jump over peaks
SECANT_REACH = 0.4  # the curvature seen over a longer step says little about its end


class Box(Protocol):
    """The bounds of a vector. An entry is a logarithm, or else a ratio that may fall to near 0."""

    lower: Reals
    upper: Reals
    is_ratio: Flags


class Value(Protocol):
    """An objective at one vector."""

    @property
    def vector(self) -> Reals: ...
    @property
    def value(self) -> float: ...
    @property
    def gradient(self) -> Reals: ...
    @property
    def information(self) -> Reals: ...


V = TypeVar("V", bound=Value)


def maximize(
    objective: Callable[[Reals], V], box: Box, start: Reals, tolerance: float
) -> tuple[V, bool]:
    """Go uphill until less than `tolerance` is left to gain. Also says if it got there.

    The objective may raise NotPositiveDefiniteError anywhere but at the start.
    """
    point, ratio = objective(start), box.is_ratio
    radius, falls = 1.0, 0
    secants: list[tuple[Reals, Reals]] = []
    for _ in range(MOST_STEPS):
        vector, gradient = point.vector, point.gradient
        # The nugget may fall tenfold in a step, and to its floor once it has done so twice.
        down = np.where(ratio, vector * (0.9 if falls < 2 else 1), radius)
        low = np.maximum(box.lower - vector, -down)
        high = np.minimum(box.upper - vector, np.where(ratio, np.inf, radius))
        curvature = _corrected(point.information, secants)
        step = _bounded_step(curvature, gradient, low, high)
        falling = bool((step <= -0.89 * vector)[ratio].any())
        gain = step @ gradient - step @ curvature @ step / 2
        if gain < tolerance * min(radius, 1):
            return point, True

        trial, share = _backtrack(objective, box, point, step, tolerance)
        if trial is None:
            # Rounding error in a nearly singular matrix hides the last small gain.
            if not secants:
                return point, bool(gain < max(0.1, 10 * tolerance))
            secants = []
            continue
        falls = falls + 1 if falling and share == 1 else 0
        moved = trial.vector - vector
        reach = np.abs(moved / np.where(ratio, np.maximum(vector, trial.vector), 1))
        longest = reach[~ratio].max(initial=0)
        radius = min(2 * radius, MOST_RADIUS) if share == 1 else max(longest, radius / 4, 0.05)
        short = reach.max() < SECANT_REACH
        secants = [*secants[-3:], (moved, gradient - trial.gradient)] if short else []
        point = trial
    return point, False


def _backtrack(
    objective: Callable[[Reals], V], box: Box, point: V, step: Reals, tolerance: float
) -> tuple[V | None, float]:
    """A better point along the step, and the share of the step that reached it."""
    slope, share = float(step @ point.gradient), 1.0
    while share > 1e-4 and (share == 1 or share * slope > tolerance / 10):
        vector = np.clip(point.vector + share * step, box.lower, box.upper)
        try:
            trial = objective(vector)
        except NotPositiveDefiniteError:
            share /= 3
            continue
        rise = trial.value - point.value
        if rise > 1e-3 * share * slope:
            return trial, share
        share *= max(0.5 * share * slope / (share * slope - rise), 0.25)  # the top of a parabola
    return None, 0


def _corrected(information: Reals, secants: list[tuple[Reals, Reals]]) -> Reals:
    """The information, bent to the curvature seen in the last short steps (BFGS).

    Real data seldom follow the model, and scoring alone then converges slowly or overshoots.
    """
    for moved, change in secants:
        pushed = information @ moved
        if (expected := float(moved @ pushed)) > 0:
            trust = min(
                1.0, 0.9 * expected / max(expected - float(moved @ change), 1e-3 * expected)
            )
            seen = trust * change + (1 - trust) * pushed  # Powell's damping keeps it positive
            information = (
                information
                - np.outer(pushed, pushed / expected)
                + np.outer(seen, seen / (moved @ seen))
            )
    return information


def _bounded_step(curvature: Reals, gradient: Reals, low: Reals, high: Reals) -> Reals:
    """Maximise g's - s'Cs / 2 over low <= s <= high, by an active set."""
    scale = np.sqrt(np.diag(curvature).clip(1e-30))
    matrix = curvature / scale / scale[:, None]
    matrix += np.eye(len(scale)) * (1e-10 - 2 * np.linalg.eigvalsh(matrix).min(initial=0))
    gradient, low, high = gradient / scale, low * scale, high * scale
    step, held = np.zeros(len(scale)), np.zeros(len(scale), dtype=bool)
    for _ in range(4 * len(scale)):
        move = np.zeros(len(scale))
        move[~held] = np.linalg.solve(matrix[~held][:, ~held], (gradient - matrix @ step)[~held])
        wall = np.where(move > 0, high, low)
        room = np.divide(wall - step, move, out=np.full(len(scale), np.inf), where=move != 0)
        if room.min() < 1:
            step += room.min() * move
            step[room.argmin()], held[room.argmin()] = wall[room.argmin()], True
            continue
        step += move
        inward = np.where(step <= low, 1, -1) * (gradient - matrix @ step) * held
        if inward.max() <= 1e-12:
            break
        held[inward.argmax()] = False
    result: Reals = step / scale
    return result
