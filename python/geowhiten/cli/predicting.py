"""The command predict."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .._geometry.crs import common_crs, require_units
from .._inputs.checks import as_level
from .._io.destination import Destination, with_numbers
from .._io.files import check_outputs
from .._io.geotiff import write_geotiff
from .._io.reading import Reading
from .._io.source import Source
from .._models.kriging import Kriging
from .._storage import load
from .columns import match_coords, mentioned
from .console import naming_file_rows, say, say_written
from .engines import choose_engine
from .options import Grid, Summaries, remembering


def predict(
    path: Path,
    trust: list[str] | None,
    table: Path,
    reading: Reading,
    output: Destination,
    coords: str | None,
    crs: str | None,
    summaries: Summaries,
    scheduler: str | None,
) -> None:
    output.check([path, table])
    added = _Added.of(summaries)
    engine, model = choose_engine(scheduler, output), _load(path, trust, crs)
    if not hasattr(model, "feature_names_in_"):
        raise ValueError(f"{path} was fitted without column names; fit it on a DataFrame.")
    names, geographic = list(model.feature_names_in_), model.space_.geographic
    source = Source(table, remembering(reading, model.missing_), mentioned(coords, names))
    if clash := [name for name in source.names if name.lower() in map(str.lower, added.names)]:
        raise ValueError(f"{table} already has a column {clash[0]!r}; set --prefix.")
    source.crs = source.crs or crs
    east_first = [model.coords_[column] for column in model.space_.columns]
    places = match_coords(source, coords, east_first, geographic, model.crs_)
    positions = {
        name: places[east_first.index(name)] if name in east_first else source.find(name)
        for name in names
    }
    numbers = [positions[column.name] for column in model.columns_ if column.kind == "number"]
    job = _Job(model, source, positions, source.retyped(numbers, output.format.is_text), added)
    output = output.at(places, model.crs_ or source.crs, geographic)
    say_written(output.path, *engine.transform(source, job, output))


@dataclass(frozen=True)
class _Added:
    """The new columns."""

    names: list[str]
    level: float
    quantiles: list[float]
    thresholds: list[float]

    @classmethod
    def of(cls, summaries: Summaries) -> _Added:
        quantiles = list(dict.fromkeys(_numbers(summaries.quantiles, "--quantiles")))
        thresholds = list(dict.fromkeys(_numbers(summaries.above, "--above")))
        names = ["prediction", "std", "lower", "upper"]
        names += [f"quantile_{level:.15g}" for level in quantiles]
        names += [f"above_{threshold:.15g}" for threshold in thresholds]
        names = [summaries.prefix + name for name in names]
        return cls(names, as_level(summaries.level), quantiles, thresholds)

    def read(self, found: Any) -> list[Any]:
        """From a predictive distribution."""
        columns = [found.mean(), found.std(), *found.interval(self.level).T]
        if self.quantiles:
            columns += list(found.quantiles(self.quantiles).T)
        return columns + [found.exceedance(threshold) for threshold in self.thresholds]


@dataclass(frozen=True)
class _Job:
    model: Any
    source: Source
    positions: dict[str, int]  # of the model's columns
    retyped: list[int]
    added: _Added

    def __call__(self, batch: Any, first_row: int) -> tuple[Any, int]:
        kinds = {column.name: column.kind for column in self.model.columns_}
        X, needed = self.source.frame(batch, self.positions, kinds, first_row), self.model.coords_
        if isinstance(self.model, Kriging):  # it fills no gaps
            needed = [name for name, kind in kinds.items() if kind != "class"]
        rows = np.flatnonzero(X[needed].notna().all(axis=1))
        results = np.full((len(self.added.names), len(X)), np.nan)
        if len(rows):
            with naming_file_rows(first_row + rows):
                results[:, rows] = self.added.read(self.model.predict_distribution(X.iloc[rows]))
        columns: dict[int | str, Any] = {
            position: X[name].to_numpy()
            for name, position in self.positions.items()
            if position in self.retyped
        }
        columns.update(zip(self.added.names, results, strict=True))
        return with_numbers(batch, columns), len(X) - len(rows)


def write_map(
    path: Path, trust: list[str] | None, output: Path, cells: Grid, crs: str | None
) -> None:
    check_outputs([output], [path])
    if output.suffix.lower() not in (".tif", ".tiff"):
        raise ValueError(f"A grid is a GeoTIFF, so {output} must end in .tif.")
    model = _load(path, trust, crs)
    if model.n_features_in_ > len(model.coords_):
        raise ValueError(
            "The model needs features, which a grid lacks. Predict a table, or use kriging."
        )
    edges = None if cells.bounds is None else _numbers([cells.bounds], "--bounds")
    grid = model.predict_grid(cells.grid, bounds=edges, max_distance=cells.max_distance)
    write_geotiff(grid, output)
    height, width = grid["mean"].shape
    say(f"Wrote {width:,} x {height:,} cells to {output}")
    if "crs" not in grid.attrs:
        say("It has no reference system; --crs sets one.")


def _load(path: Path, trust: list[str] | None, crs: str | None) -> Any:
    """The model, with this reference system if it had none."""
    model = load(path, trusted=trust or ())
    if not hasattr(model, "predict"):
        raise ValueError(f"{path} holds a Whitener, which does not predict.")
    model.crs_ = common_crs(model.crs_, crs)
    require_units(model.crs_, model.space_.geographic)
    return model


def _numbers(given: list[str] | None, option: str) -> list[float]:
    try:
        return [float(number) for text in given or () for number in text.split(",")]
    except ValueError:
        raise ValueError(f"{option} takes numbers with commas between them, not {given}.") from None
