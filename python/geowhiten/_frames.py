"""The table X of an estimator: an array, or a pandas or polars DataFrame."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from ._checks import (
    Reals,
    Table,
    as_count,
    as_reals,
    as_vector,
    column_names,
    require_finite,
    unmasked,
)
from ._geometry import Geographic, Space, find_usual_pair

Coords: TypeAlias = Literal["auto"] | Sequence[int | str]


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


def find_coords(coords: Coords, table: Table, unnamed: int | None = 2) -> list[int]:
    """The positions of the coordinates. "auto" takes `unnamed` of a plain array's, or all."""
    names, count = column_names(table), table.shape[1]
    if not (isinstance(coords, str) and coords == "auto"):
        chosen = [coords] if isinstance(coords, str | Integral) else list(coords)
        positions = [_position(column, names, count) for column in chosen]
        if not positions or len(set(positions)) < len(positions):
            raise ValueError(f"coords must name one or more different columns, not {coords!r}.")
        return positions
    if names is None:
        if unnamed and count < unnamed:
            raise ValueError(f"X has {count} feature(s), too few for two coordinates; set coords.")
        return list(range(unnamed or count))
    if pair := find_usual_pair(names):
        return pair
    raise ValueError(
        f"No columns are named lon/lat, x/y or easting/northing among {names}; set coords."
    )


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


def read_sites(
    table: Table, positions: Sequence[int], geographic: Geographic, recorded: Geographic = "auto"
) -> tuple[Space, Reals]:
    names = labels(table, positions) if column_names(table) else None
    return Space.read(numbers(table, positions), geographic, recorded, names)


def _position(wanted: Any, names: list[str] | None, count: int) -> int:
    if isinstance(wanted, Integral) and -count <= int(wanted) < count:
        return int(wanted) % count
    if names and wanted in names:
        return names.index(wanted)
    known = names or f"{count} feature(s) without names"
    raise ValueError(f"coords names the column {wanted!r}, but X has {known}.")
