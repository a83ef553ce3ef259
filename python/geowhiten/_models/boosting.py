"""The default learner."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._inputs.checks import Reals, Table
from .._inputs.columns import ClassColumn, Column, Encoded
from .._inputs.estimators import as_table
from .._inputs.threads import count_threads
from .forest import Forest


@dataclass(frozen=True, eq=False)
class Boosting:
    """Gradient-boosted trees, which take gaps, classes and dates."""

    columns: list[Column]
    codes: dict[int, Reals]  # for a class column's position: what the trees call each of its codes
    forest: Forest

    @classmethod
    def fit(cls, X: Table, y: Reals, weights: Reals | None, seed: int, threads: int) -> Boosting:
        import lightgbm

        values, columns = X if isinstance(X, Encoded) else Encoded.of(as_table(X))
        codes = {
            position: np.append(np.arange(len(column.levels) + 1.0), np.nan)
            for position, column in enumerate(columns)
            if isinstance(column, ClassColumn)
        }
        # LightGBM holds the response in single precision.
        level, size = float(y.mean()), float(y.std()) or 1.0
        settings: dict[str, Any] = {
            "num_leaves": 15,
            "min_data_in_leaf": min(20, len(y) // 10 + 1),
            "verbose": -1,
            "seed": seed,
            "num_threads": threads,
            "min_data_per_group": 20,
            "min_data_in_bin": 1,
        }
        data = lightgbm.Dataset(
            values,
            (y - level) / size,
            weight=weights,
            categorical_feature=list(codes),
            params=settings,
        )
        forest = Forest.from_lightgbm(lightgbm.train(settings, data, 100))
        from dataclasses import replace

        forest = replace(
            forest, baseline=forest.baseline * size + level, leaf_values=forest.leaf_values * size
        )
        return cls(columns, codes, forest)

    def predict(self, X: Table, threads: int | None = None) -> Reals:
        values = (X if isinstance(X, Encoded) else Encoded.read(self.columns, as_table(X))).values
        if self.codes:
            values = values.copy()
            for position, codes in self.codes.items():
                values[:, position] = codes[values[:, position].astype(np.intp)]
        return self.forest.predict(values, threads or count_threads(None))[:, 0]
