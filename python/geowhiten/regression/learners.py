"""Fitting and calling the user's learner."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.utils.validation import has_fit_parameter

from .. import _frames
from .._checks import Reals, Table, as_vector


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


def default_learner(table: Table) -> Any:
    """Gradient boosting that stops when it no longer gains, and takes text as categories."""
    text = [i for i in range(table.shape[1]) if not _frames.holds_numbers(_frames.column(table, i))]
    roomy = len(table) >= 500
    boosting = HistGradientBoostingRegressor(
        max_iter=500 if roomy else 100,
        early_stopping=roomy,
        max_leaf_nodes=15,
        min_samples_leaf=min(20, len(table) // 10 + 1),
        categorical_features=list(range(len(text))) or None,
    )
    if not text:
        return boosting
    codes = OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=250
    )
    return make_pipeline(
        ColumnTransformer([("text", codes, text)], remainder="passthrough"), boosting
    )


def fit_learner(
    learner: Any, table: Table, target: Reals, seed: int, weights: Reals | None = None
) -> Any:
    """A fitted clone, seeded where it has no seed, and weighted where it takes weights."""
    fitted = default_learner(table) if learner is None else clone(learner, safe=False)
    params = fitted.get_params() if hasattr(fitted, "get_params") else {}
    if unseeded := [key for key in params if key.endswith("random_state") and params[key] is None]:
        fitted.set_params(**dict.fromkeys(unseeded, seed))
    name = None if weights is None else _weight_parameter(fitted)
    fitted.fit(table, target, **({name: weights} if name else {}))
    return fitted


def mean_prediction(learners: list[Any], table: Table) -> Reals:
    name = f"The prediction of {type(learners[0]).__name__}"
    total = sum(as_vector(learner.predict(table), name, len(table)) for learner in learners)
    return np.asarray(total / len(learners))


def _weight_parameter(learner: Any) -> str | None:
    if not isinstance(learner, Pipeline):
        return "sample_weight" if has_fit_parameter(learner, "sample_weight") else None
    step, last = learner.steps[-1]
    # Under metadata routing a pipeline refuses what its steps have not asked for.
    inner = None if get_config()["enable_metadata_routing"] else _weight_parameter(last)
    return inner and f"{step}__{inner}"
