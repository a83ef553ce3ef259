"""The table X of an estimator: an array, or a pandas or polars DataFrame."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from .checks import (
    Reals,
    Table,
    as_count,
    as_reals,
    as_vector,
    column_names,
    require_finite,
    unmasked,
)


def as_table(X: Table) -> Table:
    """A DataFrame with named columns, or else a two-dimensional array."""
    if (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind == "f") or column_names(
        X
    ):
        return X
    return check_array(unmasked(X), dtype=None, ensure_all_finite=False, ensure_min_samples=0)


def check_table(estimator: Any, X: Table, *, reset: bool) -> Table:
    """`as_table`, with scikit-learn's record of the columns made or checked."""
    table = as_table(X)
    as_count(len(table), "The number of rows in X", lowest=0)
    if reset and not len(table):
        raise ValueError("X has no rows.")
    validate_data(estimator, table, skip_check_array=True, reset=reset)
    return table


def check_response(y: Table, rows: int) -> Reals:
    """A private copy of the response."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if np.asarray(y).shape == (rows, 1):
        column_or_1d(y, warn=True)
    return as_vector(y, "y", rows).copy()


def labels(table: Table, positions: Sequence[int]) -> list[Any]:
    """The columns' names, or their positions where there are none."""
    names = column_names(table)
    return [names[position] for position in positions] if names else list(positions)


def column(table: Table, position: int) -> Any:
    return table[:, position] if isinstance(table, np.ndarray) else table[table.columns[position]]


def numbers(table: Table, positions: Sequence[int], *, missing: bool = False) -> Reals:
    """Those columns as a new float64 array. Only with `missing` may it hold NaN."""
    if isinstance(table, np.ndarray):
        array = as_reals(table.take(positions, axis=1), "X")
    else:
        array = np.empty((len(table), len(positions)))
        for index, name in enumerate(labels(table, positions)):
            array[:, index] = as_reals(table[name], f"Column {name!r}")
    require_finite(
        np.where(np.isnan(array), 0, array) if missing else array, "X", labels(table, positions)
    )
    return array


def holds_numbers(values: Any) -> bool:
    """Whether a column is numeric or boolean, rather than text, categories or dates."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "O":
        return not any(isinstance(value, str | bytes) for value in values)
    if hasattr(values.dtype, "kind"):
        return values.dtype.kind in "biuf"
    return bool(values.dtype.is_numeric() or str(values.dtype) == "Boolean")


def take_rows(table: Table, rows: Any) -> Table:
    return table.iloc[rows] if hasattr(table, "iloc") else table[rows]
