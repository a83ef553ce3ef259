"""How much a spatial model gains over its plain learner on held-out rows."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import clone

from .._diagnostics.folds import BlockKFold
from .._inputs.checks import Indices, Reals, Table
from .._inputs.warnings import ExtrapolationWarning
from .learners import fit_learner

Scores: TypeAlias = dict[str, dict[str, float]]

LABELS = {
    "alone": "learner alone",
    "coordinates": "with coordinates as features",
    "spatial": "spatial",
}


@dataclass(frozen=True)
class Data:
    X: Table  # a pandas DataFrame of the coordinates, then the features
    y: Table
    coords: list[str]
    geographic: bool

    def take(self, rows: Indices) -> Data:
        return Data(self.X.iloc[rows], self.y.iloc[rows], self.coords, self.geographic)

    def blocks(self, folds: int, size: Any = None) -> list[tuple[Indices, Indices]]:
        """The training and test rows of each fold, which holds out whole blocks of the map."""
        size = "auto" if size is None else size
        splitter = BlockKFold(
            folds, coords=self.coords, block_size=size, geographic=self.geographic
        )
        return list(splitter.split(self.X))


def cross_validate(
    model: Any,
    learner: Any,
    data: Data,
    folds: Sequence[tuple[Indices, Indices]],
    on_step: Callable[[int, int, str], None],
) -> Scores:
    """The scores of each of LABELS, pooled over the held-out rows."""
    results = []
    for number, rows in enumerate(folds):
        on_step(number, len(folds), "folds")
        train, test = map(data.take, rows)
        results.append(held_out(clone(model).fit(train.X, train.y), learner, train, test))
    return score(np.hstack(results))


def held_out(fitted: Any, learner: Any, train: Data, test: Data) -> Reals:
    """As rows: the truth, each of LABELS' predictions, and the fitted model's 90% interval."""

    def plain_prediction(names: list[str]) -> Any:
        if not names:
            return np.full(len(test.y), train.y.mean())
        return fit_learner(learner, train.X[names], train.y.to_numpy(), 0).predict(test.X[names])

    plain = map(plain_prediction, [list(train.X.columns.drop(train.coords)), list(train.X)])
    with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):  # it is the test
        found = fitted.predict_distribution(test.X)
    return np.array([test.y, *plain, found.mean(), *found.interval(0.9).T])


def score(results: Reals) -> Scores:
    y, *predictions, lower, upper = results
    scores = {}
    for name, errors in zip(LABELS, predictions - y, strict=True):
        squares = float(np.square(errors).mean())
        scores[name] = {
            "rmse": squares**0.5,
            "mae": float(np.abs(errors).mean()),
            "r2": 1 - squares / float(y.var() or 1),
        }
    scores["spatial"]["coverage_90"] = float(np.mean((lower <= y) & (y <= upper)))
    return scores
