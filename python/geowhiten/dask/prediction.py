"""A fitted model's predictions, partition by partition."""

from __future__ import annotations

import copy
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._inputs.checks import Reals, Table
from .cluster import Task, client, naming_partition, shared


def predict(model: Any, X: Any, *, return_std: bool = False) -> Any:
    """The lazy predictions of a fitted `Kriging` or `SpatialRegressor`.

    A Dask array gives a Dask array, and a Dask DataFrame a Series with its index. With
    `return_std` there is a pair of them; compute both in one call, so that they share their work.
    """
    if not isinstance(X, dd.DataFrame | da.Array) or X.ndim != 2:
        raise TypeError(f"X must be a Dask DataFrame or a 2-D Dask array, not {type(X).__name__}.")
    remote, names = share_model(model), ["prediction", "std"][: 1 + return_std]
    if isinstance(X, dd.DataFrame):
        table = X.map_partitions(_predict_frame, remote, names, meta=dict.fromkeys(names, float))
        results = [table[name] for name in names]
    else:
        rows = X.rechunk({1: -1}) if X.numblocks[1] > 1 else X
        chunks = rows.chunks[0], (len(names),)
        array = rows.map_blocks(_predict, remote, return_std, chunks=chunks, meta=np.empty((0, 0)))
        results = [array[:, column] for column in range(len(names))]
    return tuple(results) if return_std else results[0]


def share_model(model: Any) -> Task:
    check_is_fitted(model)
    client()
    return shared(copy.deepcopy(model))  # tasks run later, perhaps after another fit


def _predict(X: Table, model: Any, return_std: bool, block_id: Any = (None,)) -> Reals:
    with naming_partition(block_id[0]):
        return np.atleast_2d(model.predict(X, return_std=return_std)).T


def _predict_frame(X: Any, model: Any, names: list[str], partition_info: Any = None) -> Any:
    values = _predict(X, model, len(names) == 2, [partition_info["number"]])
    return pd.DataFrame(values, index=X.index, columns=names)
