"""GeoPackage, Shapefile and FlatGeobuf, through GDAL."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..._geometry.crs import as_crs
from ..._inputs.extras import needs
from ..geometry import Geometry, unused_name
from ..reading import Reading

# GDAL goes by content, and some of its formats refer to other files or to servers.
_SIGNATURES = {".gpkg": b"SQLite format 3", ".shp": b"\x00\x00\x27\x0a", ".fgb": b"fgb"}
_OWN_KEYS = ("", "fid", "ogc_fid")  # row numbers that GDAL made up


def read(path: Path, reading: Reading, needed: Sequence[str]) -> Iterator[Any]:
    if not _has_signature(path):
        raise ValueError(f"{path} is damaged, or is not the {path.suffix} file that it seems.")
    layer = _choose_layer(path, reading.sheet)
    info = _pyogrio().read_info(path, layer=layer)
    crs = info["crs"]
    if crs and as_crs(crs).name.lower().startswith("undefined"):  # a GeoPackage's "none"
        crs = None
    keyed = info["fid_column"].lower() not in _OWN_KEYS
    # A Shapefile may not say how its text is encoded.
    told = path.suffix.lower() == ".shp" and reading.encoding != Reading.encoding
    encoding = reading.encoding if told else None
    yield from read_layer(path, crs, layer=layer, return_fids=keyed, encoding=encoding)


def read_layer(source: Path | bytes, crs: str | None, **options: Any) -> Iterator[Any]:
    with _pyogrio().open_arrow(source, use_pyarrow=True, **options) as (info, reader):
        empty = pa.RecordBatch.from_pylist([], reader.schema)
        for batch in itertools.chain([next(reader, empty)], reader):
            # Without GDAL's metadata, and with plain text where it has JSON for mixed types.
            columns = [getattr(column, "storage", column) for column in batch.columns]
            table = pa.table(columns, batch.schema.names)
            try:
                table.validate(full=True)  # GDAL passes on text whose encoding it does not know
            except pa.ArrowInvalid:
                raise ValueError(
                    "The file's text is not UTF-8; set --encoding, such as cp1252."
                ) from None
            if info["geometry_type"]:
                table = table.rename_columns(
                    [
                        *table.column_names[:-1],
                        info["geometry_name"] or unused_name("geometry", table),
                    ]
                )
                table = Geometry(table.column_names[-1], crs).describe(table)
            yield table


def write(batches: Iterator[Any], path: Path) -> None:
    first = next(batches)
    geometry = Geometry.of(first)
    assert geometry is not None
    rows, failure = 0, None

    def pieces() -> Iterator[Any]:
        nonlocal rows, failure
        try:
            for batch in itertools.chain([first], batches):
                rows += len(batch)
                yield from batch.to_batches()
        except GeneratorExit:
            raise
        except BaseException as error:  # GDAL would put a message of its own in its place
            failure = error

    _pyogrio().write_arrow(
        pa.RecordBatchReader.from_batches(first.schema, pieces()),
        path,
        driver="GPKG",
        geometry_name=geometry.column,
        geometry_type="Point" if geometry.is_flat_points(first) else "Unknown",
        crs=geometry.crs,
        layer_options={"FID": unused_name("fid", first), "GEOMETRY_NAME": geometry.column},
    )
    if failure:
        raise failure
    # GDAL says nothing if the disk fills as it closes the file, when it writes the spatial index.
    info = _pyogrio().read_info(path, force_feature_count=True)
    if info["features"] != rows or not info["capabilities"]["fast_spatial_filter"]:
        raise OSError(f"Could not write all of {path.name}; is the disk full?")


def require_one_layer(path: Path) -> None:
    if _has_signature(path) and len(layers := _pyogrio().list_layers(path)) > 1:
        raise ValueError(
            f"Writing {path} would lose its layers {list(layers[:, 0])}; choose another name."
        )


def _has_signature(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16).startswith(_SIGNATURES[path.suffix.lower()])


def _choose_layer(path: Path, given: str | None) -> str:
    layers = dict(_pyogrio().list_layers(path))
    chosen = [name for name, shapes in layers.items() if shapes or len(layers) == 1]
    if given is not None:
        chosen = [name for name in layers if name == given]
    if len(chosen) != 1:
        raise ValueError(f"{path} has the layers {list(layers)}; name one with --layer.")
    return str(chosen[0])


def _pyogrio() -> Any:
    with needs("geo"):
        import pyogrio
    return pyogrio
