"""Maps to Cloud Optimized GeoTIFF, a window at a time."""

from __future__ import annotations

import math
import os
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._geometry.crs import as_crs
from .._geometry.grid import WINDOW, Grid
from .._inputs.checks import Reals
from .._inputs.extras import needs
from .files import replacing

with needs("geo"):
    import rasterio
    import rasterio.shutil
    from rasterio._err import CPLE_BaseError
    from rasterio.enums import Resampling
    from rasterio.windows import Window

# Overviews, masks and statistics that GIS programs leave, and would show in place of the new map.
SIDECARS = (".ovr", ".OVR", ".ovr.aux.xml", ".aux.xml", ".aux", ".msk", ".msk.ovr")
# GDAL would take a twentieth of the memory. This holds a row of windows of 25,000 x 5 values.
CACHE_BYTES = 256 << 20


def write_cog(
    path: str | os.PathLike[str],
    grid: Grid,
    names: Sequence[str],
    windows: Iterable[tuple[Grid, Reals]],
    legend: Mapping[str, str],
    threads: int,
) -> None:
    """All of it or nothing. Each window has values (bands, rows, columns), NaN for no data.

    A `legend` says what the codes in the first band mean.
    """
    profile: dict[str, Any] = {
        "driver": "GTiff",
        "dtype": "float64",
        "transform": rasterio.Affine(*grid.affine),
        "crs": as_crs(grid.crs).to_wkt() if grid.crs else None,
    }
    # This flavour holds any system, as text.
    keys = {} if _keeps_crs(profile) else {"geotiff_keys_flavor": "ESRI_PE"}
    profile |= {"height": grid.shape[0], "width": grid.shape[1], "count": len(names), **keys}
    profile |= {"tiled": True, "blockxsize": WINDOW, "blockysize": WINDOW, "interleave": "band"}
    # This is how GDAL's own COG driver writes, but that one takes no flavour of keys.
    options = {"tiled": True, "blockxsize": WINDOW, "blockysize": WINDOW, "interleave": "pixel"}
    options |= {"compress": "deflate", "zlevel": 1, "predictor": 3, "bigtiff": "if_safer"}
    options |= {"copy_src_overviews": True, "num_threads": threads}
    halvings = math.ceil(math.log2(max(grid.shape) / WINDOW))
    resampling = Resampling.nearest if legend else Resampling.average
    with replacing(path, SIDECARS) as scratch, rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES):
        # The overviews come first in such a file, so it can only be made from a finished one.
        plain, checksums = scratch.with_name(f"{scratch.name}.plain.tif"), []
        try:
            with rasterio.open(plain, "w", nodata=np.nan, sparse_ok=True, **profile) as raster:
                raster.descriptions = names
                raster.update_tags(1, **legend)
                for window, values in windows:
                    place = Window.from_slices(*grid.slices(window))
                    raster.write(values, window=place)
                    checksums.append((place, _checksum(values)))
                raster.build_overviews([2 << level for level in range(halvings)], resampling)
            rasterio.shutil.copy(plain, scratch, driver="GTiff", **options, **keys)
            whole = _reads_back(scratch, checksums)
        except (rasterio.errors.RasterioIOError, CPLE_BaseError) as error:
            raise OSError(f"Cannot write {path}: {error.__cause__ or error}") from error
        if not whole:
            raise OSError(f"Cannot write {path}: the disk may be full.")


def _reads_back(path: Path, checksums: list[tuple[Any, int]]) -> bool:
    """GDAL only logs some writes that fail."""
    with rasterio.open(path) as raster:
        return all(_checksum(raster.read(window=place)) == known for place, known in checksums)


def _checksum(values: Reals) -> int:
    return zlib.crc32(values[~np.isnan(values)].data)  # GDAL may change the bits of a NaN


def _keeps_crs(profile: dict[str, Any]) -> bool:
    """Whether GeoTIFF's standard keys can express the system. They lack Equal Earth, for one."""
    if not profile["crs"]:
        return True
    with rasterio.Env(GDAL_PAM_ENABLED=False), rasterio.MemoryFile() as memory:
        memory.open(width=1, height=1, count=1, **profile).close()
        with memory.open() as raster:
            return bool(raster.crs) and (raster.crs.is_projected or raster.crs.is_geographic)
