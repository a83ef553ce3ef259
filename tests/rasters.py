"""Small raster files."""

import numpy as np
import rasterio


def write_raster(path, bands, west, north, step, crs="EPSG:28992", scale=1, offset=0, **profile):
    """`bands` is one array, or arrays by name."""
    values = np.array(list(bands.values()) if isinstance(bands, dict) else [bands])
    count, height, width = values.shape
    profile.setdefault("transform", rasterio.Affine(step, 0, west, 0, -step, north))
    with rasterio.open(
        path, "w", "GTiff", width, height, count, crs, dtype=values.dtype, **profile
    ) as raster:
        raster.write(values)
        raster.scales, raster.offsets = [scale] * count, [offset] * count
        if isinstance(bands, dict):
            raster.descriptions = list(bands)
    return path


def cell_centres(west, north, step, shape):
    rows, columns = np.indices(shape) + 0.5
    return west + step * columns, north - step * rows
