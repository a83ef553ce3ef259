"""Fitting and calling the user's learner."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from .._inputs.checks import Reals, Table, as_vector
from .boosting import Boosting
from .weights import weight_arguments


def check_learner(learner: Any) -> None:
    if learner is None:
        return
    if isinstance(learner, type) or not (hasattr(learner, "fit") and hasattr(learner, "predict")):
        raise TypeError(f"estimator must be a regressor with fit and predict, not {learner!r}.")
    if hasattr(learner, "__sklearn_tags__") and is_classifier(learner):
        raise ValueError(
            f"{type(learner).__name__} is a classifier, but whitened targets are real numbers; "
            "give a regressor."
        )


def fit_learner(
    learner: Any, table: Table, target: Reals, seed: int, weights: Reals | None = None
) -> Any:
    """A fitted clone, seeded where it has no seed, and weighted where it takes weights."""
    if learner is None:
        return Boosting.fit(table, target, weights, seed, 1)
    fitted = clone(learner, safe=False)
    params = fitted.get_params() if hasattr(fitted, "get_params") else {}
    if unseeded := [key for key in params if key.endswith("random_state") and params[key] is None]:
        fitted.set_params(**dict.fromkeys(unseeded, seed))
    fitted.fit(table, target, **weight_arguments(fitted, weights))
    return fitted


def takes_encoded(learner: Any) -> bool:
    """Whether it is the default learner, fitted or not."""
    return learner is None or isinstance(learner, Boosting)


def mean_prediction(learners: list[Any], table: Table, threads: int) -> Reals:
    if takes_encoded(learners[0]):
        return np.asarray(sum(each.predict(table, threads) for each in learners) / len(learners))
    name = f"The prediction of {type(learners[0]).__name__}"
    total = sum(as_vector(learner.predict(table), name, len(table)) for learner in learners)
    return np.asarray(total / len(learners))
