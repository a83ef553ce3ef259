"""Tables and maps to files."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from .._inputs.checks import Reals
from .._inputs.extras import needs
from .._io.files import require_writable
from .numbers import is_text, to_arrow
from .reading import PARQUET

_TEXT = {".csv": ",", ".tsv": "\t"}


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuses, before any work, what could not be written or would destroy an input."""
    taken = list(filter(None, inputs))
    for output in filter(None, outputs):
        for other in taken:
            linked = output.exists() and other.exists() and output.samefile(other)
            if linked or output.resolve().is_relative_to(other.resolve()):
                raise ValueError(f"Writing {output} would change {other}; choose another name.")
        require_writable(output)
        taken.append(output)


def delimiter_of(path: Path) -> str | None:
    """None for Parquet."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in _TEXT and path.suffix.lower() not in PARQUET:
        raise ValueError(f"The output {path} must end in .csv, .tsv (either with .gz) or .parquet.")
    return _TEXT.get(suffix)


def with_numbers(table: Any, columns: Mapping[int | str, Reals]) -> Any:
    """Replaces the columns that are given by position, and appends those given by name."""
    for key, values in columns.items():
        array = to_arrow(values)
        if isinstance(key, str):
            table = table.append_column(key, array)
        else:  # the metadata of pandas would still describe the old type
            table = table.set_column(key, table.column_names[key], array).replace_schema_metadata()
    return table


def write_table(batches: Iterable[Any], path: Path) -> None:
    rest, delimiter = iter(batches), delimiter_of(path)
    batch = next(rest)
    if delimiter is None:
        # Numbers seldom repeat, and trying a dictionary on them takes most of the time.
        repeating = [field.name for field in batch.schema if not pa.types.is_floating(field.type)]
        with pq.ParquetWriter(path, batch.schema, use_dictionary=repeating) as writer:
            while batch is not None:
                writer.write_table(batch)
                batch = next(rest, None)
        return
    header = io.StringIO()
    csv.writer(header, delimiter=delimiter, lineterminator="\n").writerow(batch.column_names)
    with pa.output_stream(str(path)) as stream:
        stream.write(header.getvalue().encode())
        while batch is not None:
            # Arrow quotes all text or none, and quoted numbers confuse other readers.
            texts = (column.cast(pa.string()) for column in batch.columns if is_text(column))
            quote = any(
                pc.any(pc.match_substring_regex(text, f'["\r\n{delimiter}]')).as_py()
                for text in texts
            )
            style = {"delimiter": delimiter, "quoting_style": "needed" if quote else "none"}
            pyarrow.csv.write_csv(
                batch, stream, pyarrow.csv.WriteOptions(include_header=False, **style)
            )
            batch = next(rest, None)


def write_geotiff(grid: Any, path: Path) -> None:
    """The bands "mean" and "std" of a result of `predict_grid`, with NaN for no data."""
    with needs("geo"):
        import rasterio

    north, east = (grid[name].to_numpy() for name in grid["mean"].dims)
    width, height = grid.attrs["resolution"]
    transform = rasterio.Affine(width, 0, east[0] - width / 2, 0, -height, north[0] + height / 2)
    layout = {"compress": "deflate", "predictor": 3, "bigtiff": "if_safer", "nodata": np.nan}
    shape = len(east), len(north), 2
    with rasterio.open(
        path, "w", "GTiff", *shape, grid.attrs.get("crs"), transform, "float64", **layout
    ) as raster:
        for band, name in enumerate(("mean", "std"), 1):
            raster.write(grid[name].to_numpy(), band)
            raster.set_band_description(band, name)
