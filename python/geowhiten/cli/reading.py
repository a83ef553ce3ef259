"""Tables from files, as batches of Arrow columns. Text files stay text, exactly as typed."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .._inputs.checks import Reals
from .._inputs.extras import needs
from .numbers import Numbers, is_text
from .options import Reading

BATCH_ROWS = 100_000
PARQUET = (".parquet", ".pq")
_DUCKDB: dict[str, Any] = {"autoinstall_known_extensions": False, "threads": 2}  # each buffers rows


class Source:
    """One input table.

    Attributes
    ----------
    head : the first rows
    crs, geometry : a geographic file's reference system, and the columns that hold its points
    """

    def __init__(self, path: Path, reading: Reading) -> None:
        if not path.exists():
            raise FileNotFoundError(f"There is no file {path}.")
        self.path, self.reading = path, reading
        self.crs: str | None = None
        self.geometry: list[int] = []
        self._whole: Any = None
        self.head = next(self.batches()).slice(0, 10_000)
        self.names: list[str] = [name.strip() for name in self.head.column_names]
        self.numbers = Numbers.of(self.head, reading)

    @property
    def is_parquet(self) -> bool:
        return self.path.is_dir() or self.path.suffix.lower() in PARQUET

    def batches(self) -> Iterator[Any]:
        """Tables of consecutive rows; at least one, even if it is empty."""
        if self.is_parquet:
            return self._parquet()
        if self.path.suffix.lower() in (".gpkg", ".geojson", ".json"):
            return self._points()
        if self.path.suffix.lower() in (".xls", ".xlsx", ".ods"):
            raise ValueError(f"{self.path} is a workbook; save its sheet as CSV.")
        return self._text()

    def read(self) -> Any:
        """The whole table, which is kept."""
        if self._whole is None:
            self._whole = pa.concat_tables(self.batches())
        return self._whole

    def has(self, name: str) -> bool:
        return _loose(name) in map(_loose, self.names)

    def find(self, name: str) -> int:
        """The column of this name, or else the one that differs in case and spaces alone."""
        for plain in (str.strip, _loose):
            found = [
                position for position, own in enumerate(self.names) if plain(own) == plain(name)
            ]
            if len(found) > 1:
                raise ValueError(
                    f"{self.path} has {len(found)} columns named {name!r}; rename one."
                )
            if found:
                return found[0]
        raise ValueError(f"{self.path} has no column {name!r}. {self.describe_columns()}")

    def describe_columns(self) -> str:
        if self.is_parquet or self.geometry:
            return f"Its columns are {self.names}."
        return (
            f"Its columns are {self.names}. If that is wrong, look for a line with too few or "
            "too many fields, or set --skip or --delimiter."
        )

    def matrix(self, batch: Any, positions: list[int], first_row: int = 0) -> Reals:
        """Those columns as numbers, with NaN for what is missing."""
        matrix = np.empty((len(positions), len(batch)))
        for values, position in zip(matrix, positions, strict=True):
            values[:] = self.numbers.read(batch.column(position), self.names[position], first_row)
        return matrix.T

    def frame(
        self, batch: Any, columns: dict[str, int], text: list[int], first_row: int = 0
    ) -> Any:
        """A pandas table with these names and positions: numbers, except for the `text` ones."""
        import pandas as pd

        def read(position: int) -> Any:
            if position not in text:
                return self.matrix(batch, [position], first_row)[:, 0]
            return self.numbers.present(batch.column(position)).fill_null("").to_pandas()

        return pd.DataFrame({name: read(position) for name, position in columns.items()})

    def retyped(self, positions: list[int], delimiter: str | None) -> list[int]:
        """Those numbers that cannot stay as typed: in Parquet, or beside decimal points."""
        stays = delimiter and self.numbers.decimal == "." and not self.numbers.grouped
        return [i for i in positions if not stays and is_text(self.head.column(i))]

    def parquet_files(self) -> list[Path]:
        if not self.path.is_dir():
            return [self.path]
        files = [file for file in self.path.iterdir() if not file.name.startswith(("_", "."))]
        if not files or any(file.suffix.lower() not in PARQUET or file.is_dir() for file in files):
            raise ValueError(f"The folder {self.path} must hold Parquet files, and nothing else.")
        return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), file.name))

    def _parquet(self) -> Iterator[Any]:
        schema = None
        for path in self.parquet_files():
            with open_parquet(path, schema) as file:
                schema = file.schema_arrow
                if not file.metadata.num_rows:
                    yield schema.empty_table()
                for group in range(file.num_row_groups):  # all at once, the reader's memory grows
                    for batch in file.iter_batches(BATCH_ROWS, [group]):
                        yield pa.Table.from_batches([batch])

    def _text(self) -> Iterator[Any]:
        import duckdb

        reading = self.reading
        given = {"delim": reading.delimiter, "skip": reading.skip, "encoding": reading.encoding}
        # The header is read as a row, because DuckDB would rename what repeats.
        options: dict[str, Any] = {
            "header": False,
            "all_varchar": True,
            "comment": "",
            "hive_partitioning": False,
        }
        options |= {name: value for name, value in given.items() if value is not None}
        literal = duckdb.ConstantExpression  # bound parameters would stop it from streaming
        arguments = ", ".join(f"{name} = {literal(value)}" for name, value in options.items())
        query = f"FROM read_csv({literal(glob.escape(str(self.path.absolute())))}, {arguments})"
        try:
            with duckdb.connect(config=_DUCKDB) as database:
                database.execute("SET enable_progress_bar = false")
                reader = database.sql(query).to_arrow_reader(BATCH_ROWS)
                names: list[str] = []
                for batch in reader:
                    if not names:
                        names, batch = _split_header(batch)
                    yield pa.table(batch.columns, names=names)
        except (duckdb.Error, OSError) as error:
            cause = re.split(r"Possible (fixes|Solution)|The search space|\n\n", str(error))[0]
            raise ValueError(
                f"Cannot read {self.path}: {cause} Look for mixed line ends or "
                "uneven rows, or set --delimiter, --skip or --encoding."
            ) from None
        if not names:
            raise ValueError(f"{self.path} is empty.")

    def _points(self) -> Iterator[Any]:
        with needs("geo"):
            import pyogrio
            import pyproj
            import shapely

        if len(layers := pyogrio.list_layers(self.path)) != 1:
            layers = layers[layers[:, 1].astype(bool)]
        if len(layers) != 1:
            raise ValueError(
                f"{self.path} has the layers {list(layers[:, 0])}; export the one to use."
            )
        with pyogrio.open_arrow(self.path, layer=layers[0, 0], use_pyarrow=True) as (info, reader):
            self.crs, column = info["crs"], info["geometry_name"] or "wkb_geometry"
            names = (
                ["lon", "lat"] if self.crs and pyproj.CRS(self.crs).is_geographic else ["x", "y"]
            )
            while {name.lower() for name in reader.schema.names} & set(names):
                names = [f"point_{name}" for name in names]
            self.geometry = [len(reader.schema) - 1, len(reader.schema)]
            for batch in _at_least_one(reader):
                shapes = shapely.from_wkb(batch[column].to_numpy(zero_copy_only=False))
                if (shapely.get_num_coordinates(shapes) > 1).any():
                    raise ValueError(f"{self.path} holds lines or areas, but points are needed.")
                points, table = shapely.bounds(shapes), batch.drop_columns(column)
                yield table.append_column(names[0], [points[:, 0]]).append_column(
                    names[1], [points[:, 1]]
                )


class Extended(Source):
    """A table with one more column."""

    def __init__(self, path: Path, reading: Reading, name: str, values: Reals) -> None:
        self._name, self._values = name, values
        super().__init__(path, reading)

    def batches(self) -> Iterator[Any]:
        rows = 0
        for batch in super().batches():
            values, rows = self._values[rows : rows + len(batch)], rows + len(batch)
            if len(values) == len(batch):
                yield batch.append_column(self._name, [values])
        if rows != len(self._values):
            raise ValueError(
                f"{self.path} has {rows:,} rows, but there are {len(self._values):,} predictions."
            )


def _loose(name: str) -> str:
    return "".join(name.casefold().split())


def open_parquet(path: Path, schema: Any) -> Any:
    try:
        file = pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)  # streams a row group
    except pa.ArrowInvalid as error:
        raise ValueError(f"Cannot read {path}: {error}") from None
    if schema is not None and not schema.equals(file.schema_arrow):
        raise ValueError(f"{path} has other columns or types than the files before it.")
    return file


def _at_least_one(reader: Any) -> Iterator[Any]:
    yield pa.Table.from_batches([batch] if (batch := next(reader, None)) else [], reader.schema)
    yield from (pa.Table.from_batches([batch]) for batch in reader)


def _split_header(batch: Any) -> tuple[list[str], Any]:
    """The names and the rows below them. A title above them fills few cells."""
    rows = list(zip(*(column[:50].to_pylist() for column in batch.columns), strict=True))
    filled = [sum(map(bool, row)) for row in rows]
    header = next(
        place for place, count in enumerate(filled) if 2 * count > max(filled) or not any(filled)
    )
    return [name or "" for name in rows[header]], batch.slice(header + 1)
