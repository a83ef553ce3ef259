"""Maps to GeoTIFF."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from .._geometry.crs import as_crs
from .._inputs.extras import needs
from .files import replacing

# Overviews, masks and statistics that GIS programs leave, and would show in place of the new map.
_SIDECARS = (".ovr", ".OVR", ".ovr.aux.xml", ".aux.xml", ".aux", ".msk", ".msk.ovr")


def write_geotiff(grid: Any, path: str | os.PathLike[str]) -> None:
    """A band for each variable of a result of `predict_grid`, with NaN for no data."""
    with needs("geo"):
        import rasterio

    names = list(grid.data_vars)
    north, east = (grid[name].to_numpy() for name in grid[names[0]].dims)
    width, height = grid.attrs["resolution"]
    profile = {
        "driver": "GTiff",
        "dtype": "float64",
        "transform": rasterio.Affine(
            width, 0, east[0] - width / 2, 0, -height, north[0] + height / 2
        ),
        "crs": as_crs(grid.attrs["crs"]).to_wkt() if "crs" in grid.attrs else None,
    }
    if profile["crs"] and not _keeps_crs(rasterio, profile):
        profile["geotiff_keys_flavor"] = "ESRI_PE"  # holds any system, as text
    profile |= {"compress": "deflate", "predictor": 3, "bigtiff": "if_safer", "nodata": np.nan}
    # GDAL only logs a write that fails, so it writes to memory, and Python to the disk.
    with rasterio.MemoryFile() as memory:
        with memory.open(width=len(east), height=len(north), count=len(names), **profile) as raster:
            for band, name in enumerate(names, 1):
                raster.write(grid[name].to_numpy(), band)
                raster.set_band_description(band, name)
        with replacing(path, _SIDECARS) as scratch:
            scratch.write_bytes(memory.getbuffer())


def _keeps_crs(rasterio: Any, profile: dict[str, Any]) -> bool:
    """Whether GeoTIFF's standard keys can express the system. They lack Equal Earth, for one."""
    with rasterio.Env(GDAL_PAM_ENABLED=False), rasterio.MemoryFile() as memory:
        memory.open(width=1, height=1, count=1, **profile).close()
        with memory.open() as raster:
            return bool(raster.crs) and (raster.crs.is_projected or raster.crs.is_geographic)
