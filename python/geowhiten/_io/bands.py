"""The bands of rasters, from files and from xarray, as numbers with NaN for no data."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .._geometry.crs import crs_name
from .._geometry.grid import bounds_of
from .._geometry.projection import DEGREES_CRS, Bounds
from .._geometry.space import DEGREES, find_pair, find_usual_pair
from .._inputs.checks import Reals
from .._inputs.extras import needs

with needs("geo"):
    import rasterio
    from rasterio.enums import MaskFlags
    from rasterio.errors import NotGeoreferencedWarning, RasterioIOError

UNEVEN = 0.05  # of a cell. Coordinates in single precision stray less from their lattice.


@dataclass(frozen=True)
class Band:
    names: list[str]  # those that it answers to, the best first
    source: str
    crs: str | None
    transform: Any  # from column and row to east and north
    shape: tuple[int, int]
    coded: bool  # whether it is stored as plain bytes, as maps of classes are
    read: Callable[[slice, slice], Reals]

    @property
    def bounds(self) -> Bounds:
        rows, columns = self.shape
        corners = np.array([0, columns, 0, columns]), np.array([0, 0, rows, rows])
        return bounds_of(*self.transform @ corners)


def open_bands(rasters: Any) -> list[Band]:
    """From a file or folder, an xarray Dataset or DataArray, or a list or mapping of those."""
    if isinstance(rasters, str | os.PathLike) and Path(rasters).is_dir():
        return open_bands(sorted(filter(_is_geotiff, Path(rasters).iterdir())))
    if isinstance(rasters, str | os.PathLike):
        return _file_bands(os.fspath(rasters))
    if hasattr(rasters, "data_vars"):
        arrays = [array for array in rasters.data_vars.values() if array.ndim >= 2]
        return [band for array in arrays for band in _array_bands(array, rasters.attrs.get("crs"))]
    if hasattr(rasters, "dims"):
        return _array_bands(rasters, None)
    if isinstance(rasters, Mapping):
        return [_only_band(name, raster) for name, raster in rasters.items()]
    if isinstance(rasters, np.ndarray) or not np.iterable(rasters):
        raise TypeError(f"Rasters are paths or xarray Datasets, not {type(rasters).__name__}.")
    return [band for raster in rasters for band in open_bands(raster)]


def _is_geotiff(path: Path) -> bool:
    return path.suffix.lower() in (".tif", ".tiff")


def _only_band(name: str, raster: Any) -> Band:
    bands = open_bands(raster)
    if len(bands) != 1:
        raise ValueError(f"The raster for {name!r} must have one band, not {len(bands)}.")
    return replace(bands[0], names=[name])


class _File:
    """Stays open, so that GDAL keeps the blocks that neighbouring windows share."""

    def __init__(self, path: str) -> None:
        # GDAL goes by content, and some of its formats refer to other files or to servers.
        with warnings.catch_warnings(action="error", category=NotGeoreferencedWarning):
            try:
                self.raster = rasterio.open(
                    path, driver="GTiff" if _is_geotiff(Path(path)) else None
                )
            except NotGeoreferencedWarning:
                raise ValueError(
                    f"{path} does not say where its cells lie. If it holds several variables, as "
                    "netCDF may, open it with xarray and pass that."
                ) from None
            except RasterioIOError as error:
                raise OSError(f"Cannot read {path} as a raster: {error}") from None
        self.path, self.lock = path, threading.Lock()

    def __reduce__(self) -> Any:
        return _File, (os.path.realpath(self.path) if Path(self.path).exists() else self.path,)


@dataclass(frozen=True)
class _FileReader:
    file: _File
    index: int

    def __call__(self, rows: slice, columns: slice) -> Reals:
        raster, index = self.file.raster, self.index
        window = (rows.start, rows.stop), (columns.start, columns.stop)
        with self.file.lock:
            values: Reals = raster.read(index + 1, window=window, out_dtype=float)
            flags, blank = raster.mask_flag_enums[index], raster.nodatavals[index]
            marked_nan = MaskFlags.nodata in flags and np.isnan(blank)
            if MaskFlags.all_valid not in flags and not marked_nan:
                values[raster.read_masks(index + 1, window=window) == 0] = np.nan
            return _scaled(values, raster.scales[index], raster.offsets[index])


def _file_bands(path: str) -> list[Band]:
    file, stem = _File(path), Path(path).stem
    raster, bands = file.raster, []
    crs = crs_name(raster.crs.to_wkt()) if raster.crs else None
    for index, described in enumerate(raster.descriptions):
        names = [*filter(None, [described]), stem if raster.count == 1 else f"{stem}_{index + 1}"]
        coded = _is_coded(raster.dtypes[index], raster.scales[index])
        reader = _FileReader(file, index)
        bands.append(Band(names, path, crs, raster.transform, raster.shape, coded, reader))
    return bands


@dataclass(frozen=True)
class _ArrayReader:
    array: Any  # rows by columns, perhaps still on disk

    def __call__(self, rows: slice, columns: slice) -> Reals:
        stored, attributes = self.array[rows, columns].to_numpy(), self.array.attrs
        values = stored.astype(float)
        # What xarray has already applied is no longer among the attributes.
        for mark in {"_FillValue", "missing_value", "nodata"} & set(attributes):
            values[np.isin(stored, np.asarray(attributes[mark]).astype(stored.dtype))] = np.nan
        return _scaled(values, attributes.get("scale_factor", 1), attributes.get("add_offset", 0))


def _array_bands(array: Any, shared_crs: Any) -> list[Band]:
    with needs("geo"):
        import rioxarray  # noqa: F401  (adds the accessor)

    dims, source = list(map(str, array.dims)), f"the array {array.name!r}"
    pair = [dims[position] for position in find_usual_pair(dims)] or dims[:-3:-1]
    if len(pair) < 2 or not set(pair) <= set(array.coords):
        raise ValueError(f"Of {source}, {pair} must be coordinates to the east and to the north.")
    known = array.rio.crs or shared_crs or (DEGREES_CRS if find_pair(dims, DEGREES) else None)
    crs = crs_name(known) if known else None
    (west, width), (north, height) = (_edge_and_step(array[name], source) for name in pair)
    transform = rasterio.Affine(width, 0, west, 0, height, north)
    array = array.transpose(..., *pair[::-1])
    coded = _is_coded(array.dtype, array.attrs.get("scale_factor", 1))
    described, bands = np.ravel(array.attrs.get("long_name", [])).tolist(), []
    layers = list(np.ndindex(array.shape[:-2]))
    for index, layer in enumerate(layers):
        own = str(array.name or "band") + (f"_{index + 1}" if len(layers) > 1 else "")
        names = [own, *described[index : index + (len(described) == len(layers))]]
        names = names if array.name and len(layers) == 1 else names[::-1]
        reader = _ArrayReader(array[layer])
        bands.append(Band(names, source, crs, transform, array.shape[-2:], coded, reader))
    return bands


def _edge_and_step(axis: Any, source: str) -> tuple[float, float]:
    centres = axis.to_numpy().astype(float)
    even, step = np.linspace(centres[0], centres[-1], len(centres), retstep=True)
    if not np.abs(centres - even).max() < UNEVEN * abs(step):
        raise ValueError(f"Of {source}, {axis.name!r} must have two or more evenly spaced values.")
    return centres[0] - step / 2, float(step)


def _is_coded(dtype: Any, scale: float) -> bool:
    return bool(np.dtype(dtype).itemsize == 1 and scale == 1)


def _scaled(values: Reals, scale: float, offset: float) -> Reals:
    return values if (scale, offset) == (1, 0) else values * scale + offset
