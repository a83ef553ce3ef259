"""The command predict."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .._geometry.crs import common_crs, require_units
from .._geometry.space import Space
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

ADDED = ("prediction", "std", "lower", "upper")


def predict(
    path: Path,
    trust: list[str] | None,
    table: Path,
    reading: Reading,
    output: Destination,
    coords: str | None,
    crs: str | None,
    level: float,
    prefix: str,
    scheduler: str | None,
) -> None:
    output.check([path, table])
    engine, model = choose_engine(scheduler, output), _load(path, trust)
    if not hasattr(model, "feature_names_in_"):
        raise ValueError(f"{path} was fitted without column names; fit it on a DataFrame.")
    source = Source(table, reading, mentioned(coords, list(model.feature_names_in_)))
    added = [prefix + name for name in ADDED]
    if clash := [name for name in source.names if name.lower() in map(str.lower, added)]:
        raise ValueError(f"{table} already has a column {clash[0]!r}; set --prefix.")
    source.crs = common_crs(source.crs, crs) if coords is None else source.crs
    positions = _find_columns(model, source, coords, crs)
    space, crs = _space_and_crs(model, crs)
    places = [positions[model.coords_[column]] for column in space.columns]
    output = output.at(places, crs, space.geographic)
    retyped = source.retyped(list(positions.values()), output.format.is_text)
    job = _Job(model, source, positions, retyped, added, as_level(level))
    say_written(output.path, *engine.transform(source, job, output))


def _find_columns(
    model: Any, source: Source, coords: str | None, crs: str | None
) -> dict[str, int]:
    """Where the source has each of the model's columns."""
    space, crs = _space_and_crs(model, crs)
    ordered = [model.coords_[column] for column in space.columns]
    found = match_coords(source, coords, ordered, space.geographic, crs)
    return {
        name: found[ordered.index(name)] if name in ordered else source.find(name)
        for name in model.feature_names_in_
    }


@dataclass(frozen=True)
class _Job:
    model: Any
    source: Source
    positions: dict[str, int]  # of the model's columns
    retyped: list[int]
    added: list[str]
    level: float

    def __call__(self, batch: Any, first_row: int) -> tuple[Any, int]:
        kinds = {column.name: column.kind for column in self.model.columns_}
        text = [found for name, found in self.positions.items() if kinds[name] != "number"]
        needed = list(kinds) if isinstance(self.model, Kriging) else self.model.coords_
        X = self.source.frame(batch, self.positions, text, first_row)
        rows, results = np.flatnonzero(X[needed].notna().all(axis=1)), np.full((4, len(X)), np.nan)
        with naming_file_rows(first_row + rows):
            found = self.model.predict_distribution(X.iloc[rows])
            results[:, rows] = found.mean(), found.std(), *found.interval(self.level).T
        numbers = {*self.retyped} - {*text}
        columns: dict[int | str, Any] = {
            position: X[name].to_numpy()
            for name, position in self.positions.items()
            if position in numbers
        }
        columns.update(zip(self.added, results, strict=True))
        return with_numbers(batch, columns), len(X) - len(rows)


def write_map(
    path: Path,
    trust: list[str] | None,
    output: Path,
    resolution: float,
    bounds: str | None,
    max_distance: float | None,
    crs: str | None,
) -> None:
    check_outputs([output], [path])
    if output.suffix.lower() not in (".tif", ".tiff"):
        raise ValueError(f"A grid is a GeoTIFF, so {output} must end in .tif.")
    model = _load(path, trust)
    if model.n_features_in_ > len(model.coords_):
        raise ValueError(
            "The model needs features, which a grid lacks. Predict a table, or use kriging."
        )
    crs = _space_and_crs(model, crs)[1]
    try:
        edges = None if bounds is None else [float(edge) for edge in bounds.split(",")]
    except ValueError:
        raise ValueError(f"--bounds must be WEST,SOUTH,EAST,NORTH, not {bounds!r}.") from None

    grid = model.predict_grid(resolution, bounds=edges, max_distance=max_distance, crs=crs)
    write_geotiff(grid, output)
    height, width = grid["mean"].shape
    say(f"Wrote {width:,} x {height:,} cells to {output}")
    if "crs" not in grid.attrs:
        say("It has no reference system; --crs sets one.")


def _load(path: Path, trust: list[str] | None) -> Any:
    model = load(path, trusted=trust or ())
    if not hasattr(model, "predict"):
        raise ValueError(f"{path} holds a Whitener, which does not predict.")
    return model


def _space_and_crs(model: Any, given: str | None) -> tuple[Space, str | None]:
    space, crs = model.space_, common_crs(model.crs_, given)
    require_units(crs, space.geographic)
    return space, crs
