"""The learners that the command line offers, and their validation."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from .._inputs.checks import Indices, Reals
from .._models.kriging import Kriging
from .._models.learners import fit_learner
from .._models.regressor import SpatialRegressor
from .covariance_text import parse_covariance
from .options import Modelling

LABELS = {
    "alone": "learner alone",
    "coordinates": "with coordinates as features",
    "spatial": "spatial",
}


@dataclass(frozen=True)
class Data:
    X: pd.DataFrame  # the coordinates, then the features
    y: pd.Series
    coords: list[str]
    geographic: bool

    def take(self, rows: Indices) -> Data:
        return Data(self.X.iloc[rows], self.y.iloc[rows], self.coords, self.geographic)


def fit_model(data: Data, modelling: Modelling, on_step: Callable[..., None] | None = None) -> Any:
    shared: dict[str, Any] = {"coords": data.coords, "geographic": data.geographic}
    shared["covariance"] = parse_covariance(modelling.covariance)
    if modelling.neighbors is not None:
        shared["n_neighbors"] = modelling.neighbors
    if modelling.learner == "kriging":
        if modelling.transform or modelling.method != "auto":
            raise ValueError("Kriging takes no --transform or --method; try --learner linear.")
        return Kriging(**shared).fit(data.X, data.y)
    shared |= {
        "method": modelling.method,
        "response_transform": modelling.transform,
        "verbose": on_step or 0,
    }
    return SpatialRegressor(_learner(modelling.learner, data.X), **shared).fit(data.X, data.y)


def cross_validate(
    data: Data,
    modelling: Modelling,
    splits: Iterable[tuple[Indices, Indices]],
    on_step: Callable[..., None],
) -> dict[str, dict[str, float]]:
    """The scores of each of LABELS, pooled over the held-out rows."""
    folds, results = list(splits), []
    for number, (train, test) in enumerate(folds):
        on_step(number, len(folds), "folds")
        known = data.take(train)
        results.append(held_out(known, data.take(test), modelling, fit_model(known, modelling)))
    return score(np.hstack(results))


def held_out(train: Data, test: Data, modelling: Modelling, model: Any) -> Reals:
    """As rows: the truth, each of LABELS' predictions, and the model's 90% interval."""

    def plain_prediction(names: list[str]) -> Any:
        if not names:
            return np.full(len(test.y), train.y.mean())
        learner = _learner(modelling.learner, train.X)
        return fit_learner(learner, train.X[names], train.y.to_numpy(), 0).predict(test.X[names])

    plain = map(plain_prediction, [list(train.X.columns.drop(train.coords)), list(train.X)])
    found = model.predict_distribution(test.X)
    return np.array([test.y, *plain, found.mean(), *found.interval(0.9).T])


def score(results: Reals) -> dict[str, dict[str, float]]:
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


def _learner(name: str, X: pd.DataFrame) -> Any:
    if name == "boosting":
        return None
    small = len(X) < 5_000
    perceptron = MLPRegressor(
        hidden_layer_sizes=(64,),
        learning_rate_init=0.01,
        alpha=1e-4 + small,
        max_iter=2_000,
        early_stopping=not small,
    )
    learners = {
        "forest": RandomForestRegressor(
            min_samples_leaf=5,
            max_features=0.5,
            max_samples=min(1.0, 20_000 / len(X)),
            n_jobs=None if small else -1,
        ),
        "knn": KNeighborsRegressor(min(15, len(X) // 4 + 1)),
        "linear": LinearRegression(),
        "kriging": LinearRegression(),  # its trend
        "mlp": TransformedTargetRegressor(perceptron, transformer=StandardScaler()),
    }
    steps = [SimpleImputer(keep_empty_features=True), StandardScaler(), learners[name]]
    if text := list(X.select_dtypes(exclude="number").columns):
        encoder = OneHotEncoder(
            handle_unknown="infrequent_if_exist", max_categories=50, sparse_output=False
        )
        steps.insert(0, ColumnTransformer([("text", encoder, text)], remainder="passthrough"))
    return make_pipeline(*steps)
