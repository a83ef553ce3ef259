"""Which columns of X are what, and the whitened table that a learner gets."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._geometry.space import Space
from .._inference.trend import Basis
from .._inputs import frames
from .._inputs.checks import Reals, Table, column_names

MOST_TREND_COLUMNS = 64  # beyond this, or a fifth of the rows, the trend takes principal components


class Rows(NamedTuple):
    """Some rows of X in each form that the methods need."""

    table: Table
    sites: Reals
    centred: Reals  # the numeric features less their training means; NaN where missing
    trend: Reals  # the linear trend's columns

    def take(self, rows: Any) -> Rows:
        return Rows(frames.take_rows(self.table, rows), *(array[rows] for array in self[1:]))

    def to_whiten(self) -> Reals:
        """The features, with a missing value as its column's mean, and then a column of ones."""
        return np.column_stack([np.nan_to_num(self.centred), np.ones(len(self.sites))])


@dataclass(frozen=True)
class Layout:
    space: Space
    coords: list[int]
    numeric: list[int]
    means: Reals
    basis: Basis

    @classmethod
    def of(cls, table: Table, coords: list[int], space: Space) -> Layout:
        others = (position for position in range(table.shape[1]) if position not in coords)
        numeric = [i for i in others if frames.holds_numbers(frames.column(table, i))]
        features = frames.numbers(table, numeric, missing=True)
        means = column_means(features)
        most = min(MOST_TREND_COLUMNS, len(table) // 5)
        basis = Basis.of(np.nan_to_num(features - means), intercept=False, most=most)
        return cls(space, coords, numeric, means, basis)

    def read(self, table: Table) -> Rows:
        sites = self.space.embed(frames.numbers(table, self.coords))
        centred = frames.numbers(table, self.numeric, missing=True) - self.means
        return Rows(table, sites, centred, self.basis.design(np.nan_to_num(centred)))

    def whitened_table(self, rows: Rows, white: Reals) -> Table:
        """A container like X without its coordinates, from the whitened `rows.to_whiten()`."""
        table, names = rows.table, column_names(rows.table)
        white[:, :-1][np.isnan(rows.centred)] = np.nan
        kept = [i for i in range(table.shape[1]) if i not in self.coords]
        if names is None and kept == self.numeric:
            return white
        whitened = dict(zip(self.numeric, white.T, strict=False))
        columns = [whitened[i] if i in whitened else frames.column(table, i) for i in kept]
        if names is None:
            return np.array([*columns, white[:, -1]], dtype=object).T
        labels = frames.labels(table, kept)
        if "intercept" in labels:
            raise ValueError("Whitening adds a column named 'intercept'; rename the one in X.")
        content = dict(zip([*labels, "intercept"], [*columns, white[:, -1]], strict=True))
        return type(table)(content, **({"index": table.index} if hasattr(table, "iloc") else {}))


def column_means(features: Reals) -> Reals:
    """Ignoring NaN; 0 for a column with no value at all."""
    present = ~np.isnan(features)
    means: Reals = np.where(present, features, 0).sum(axis=0) / present.sum(axis=0).clip(1)
    return means
