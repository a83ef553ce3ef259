"""The default learner."""

from __future__ import annotations

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.preprocessing import OrdinalEncoder

from .._inputs import frames
from .._inputs.checks import Reals, Table


class Boosting(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Gradient boosting that stops when it no longer gains, and takes gaps, text and dates."""

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit(self, X: Table, y: Reals, sample_weight: Reals | None = None) -> Self:
        table = frames.as_table(X)
        self.encoders_ = {}
        for position in range(table.shape[1]):
            column = frames.column(table, position)
            if not frames.holds_numbers(column) and np.asarray(column).dtype.kind not in "mM":
                encoder = OrdinalEncoder(
                    handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=250
                )
                self.encoders_[position] = encoder.fit(_as_text(column))
        encoded, roomy = self._encode(table), len(table) >= 500
        self.empty_ = np.isnan(encoded).all(axis=0)  # which cannot be binned
        self.model_ = HistGradientBoostingRegressor(
            max_iter=500 if roomy else 100,
            early_stopping=roomy,
            max_leaf_nodes=15,
            min_samples_leaf=min(20, len(table) // 10 + 1),
            categorical_features=list(self.encoders_) or None,
            random_state=self.random_state,
        ).fit(np.where(self.empty_, 0, encoded), y, sample_weight)
        return self

    def predict(self, X: Table) -> Reals:
        return np.asarray(self.model_.predict(self._encode(frames.as_table(X))))

    def _encode(self, table: Table) -> Reals:
        encoded = np.empty(table.shape)
        for position in range(table.shape[1]):
            column = frames.column(table, position)
            if position in self.encoders_:
                encoded[:, position] = self.encoders_[position].transform(_as_text(column))[:, 0]
            elif (values := np.asarray(column)).dtype.kind in "mM":
                encoded[:, position] = (values - np.zeros((), values.dtype)) / np.timedelta64(
                    1, "D"
                )
            else:
                encoded[:, position] = frames.numbers(table, [position], missing=True)[:, 0]
        return encoded


def _as_text(column: Table) -> Table:
    return np.asarray(column).astype(str)[:, None]
