"""The engine that works on a Dask cluster, a Parquet row group at a time. See engines.py."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import dask as remote  # first, so that a missing extra is named
from .._covariance.base import Covariance
from .._inputs.checks import Reals
from .._io.files import replacing
from ..dask.cluster import Task, compute, connect, shared, task
from ..dask.partitions import from_tasks
from .engines import Job
from .reading import Source, open_parquet
from .recipe import Recipe, Selection
from .writing import delimiter_of, write_table

Piece = tuple[Path, int, int]  # a file, one of its row groups, and the rows above that in the file


class Cluster:
    def __init__(self, address: str, output: Path) -> None:
        if delimiter_of(output) or output.exists():
            raise ValueError(
                f"With --scheduler, {output} must be a new folder that ends in .parquet."
            )
        connect(None if address == "local" else address)

    def transform(self, source: Source, job: Job, output: Path) -> tuple[int, int]:
        once = shared(job)
        return _write([task(_on_piece, once, piece) for piece in _pieces(source)], output)

    def load_training(self, training: Selection) -> Reals:
        self.training = training
        jobs = [
            task(_on_piece, functools.partial(_totals, training), piece)
            for piece in _pieces(training.source)
        ]
        return np.sum(compute(jobs), axis=0)  # type: ignore[no-any-return]

    def fit(self, recipe: Recipe, template: Covariance | None) -> Any:
        *features, y, _ = _value_names(recipe)
        table = _numbers(self.training, recipe)
        return remote.fit_covariance(
            table, y=y, features=features, covariance=template, **_settings(recipe)
        )

    def whiten_training(self, recipe: Recipe, output: Path) -> tuple[int, int]:
        return _merge(self.training, self._whitener(recipe).whiten(), recipe, output)

    def transform_new(self, recipe: Recipe, new: Selection, output: Path) -> tuple[int, int]:
        whitener, table = self._whitener(recipe), _numbers(new, recipe)
        if not new.recorrelates:
            return _merge(new, whitener.whiten(table), recipe, output)
        return _merge(
            new,
            whitener.recorrelate(table, "value0", response=_value_names(recipe)[-2]),
            recipe,
            output,
        )

    def _whitener(self, recipe: Recipe) -> remote.Whitener:
        table = _numbers(self.training, recipe)
        return remote.Whitener(
            table, columns=_value_names(recipe), covariance=recipe.model(), **_settings(recipe)
        )


def _value_names(recipe: Recipe) -> list[str]:
    return [f"value{i}" for i in range(len(recipe.means) + 1)]


def _settings(recipe: Recipe) -> dict[str, Any]:
    return {
        "coords": range(len(recipe.coords)),
        "n_neighbors": recipe.neighbors,
        "geographic": recipe.geographic,
    }


def _pieces(source: Source) -> list[Piece]:
    if not source.is_parquet:
        raise ValueError(f"With --scheduler, {source.path} must be a Parquet file or folder.")
    pieces = []
    for path in source.parquet_files():
        with open_parquet(path, source.head.schema) as file:
            sizes = [
                file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)
            ]
        pieces += [(path.absolute(), group, sum(sizes[:group])) for group in range(len(sizes))]
    if not pieces:
        raise ValueError(f"{source.path} has no rows.")
    return pieces


def _on_piece(work: Callable[..., Any], piece: Piece, *more: Any) -> Any:
    path, group, first_row = piece
    try:
        with open_parquet(path, None) as file:
            return work(file.read_row_group(group), first_row, *more)
    except ValueError as error:
        raise ValueError(f"In {path.name}: {error}") from None


def _totals(training: Selection, batch: Any, first_row: int) -> Reals:
    return training.extract(batch, first_row).totals()


def _numbers(selection: Selection, recipe: Recipe) -> Any:
    """A Dask DataFrame of the usable rows' coordinates and centred values."""
    names = [f"coordinate{i}" for i in range(len(recipe.coords))] + _value_names(recipe)[
        : 1 if selection.recorrelates else None
    ]

    def extract(batch: Any, first_row: int) -> Any:
        part = selection.extract(batch, first_row)
        values = part.values if selection.recorrelates else part.centred(recipe.means)
        return pd.DataFrame(np.hstack([part.coords, values]), columns=names)

    once = shared(extract)
    return from_tasks(
        [task(_on_piece, once, piece) for piece in _pieces(selection.source)],
        pd.DataFrame(columns=names, dtype=float),
    )


def _merge(selection: Selection, results: Any, recipe: Recipe, output: Path) -> tuple[int, int]:
    def merge(batch: Any, first_row: int, numbers: Any) -> tuple[Any, int]:
        values = (
            numbers.to_numpy()[:, len(recipe.coords) :] + recipe.means[-1] * selection.recorrelates
        )
        return selection.merge(batch, selection.extract(batch, first_row), values), len(
            batch
        ) - len(values)

    once, pairs = shared(merge), zip(_pieces(selection.source), results.to_delayed(), strict=True)
    return _write([task(_on_piece, once, *pair) for pair in pairs], output)


def _write(results: list[Task], output: Path) -> tuple[int, int]:
    with replacing(output) as folder:
        folder.mkdir()
        paths = [folder / f"part.{number:06}.parquet" for number in range(len(results))]
        rows, skipped = np.sum(
            compute([task(_write_part, *pair) for pair in zip(results, paths, strict=True)]), axis=0
        )
    return int(rows), int(skipped)


def _write_part(result: tuple[Any, int], path: Path) -> tuple[int, int]:
    write_table([result[0]], path)
    return len(result[0]), result[1]
