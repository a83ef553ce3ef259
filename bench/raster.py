"""The peak memory of a map with five covariates, from the command line.

python bench/raster.py [CELLS [OPTIONS OF FIT]]

The default of 100 million cells needs 6 GB of scratch disk, and twenty CPU minutes unless the
options are `--learner kriging`.
"""

import math
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio

import geowhiten as gw
from common import COVARIANCE, heading, row, run_command

TARGET = 1.5e9  # bytes
SITES = 5_000
BANDS = ["elevation", "slope", "wetness", "rain", "greenness"]


def covariate(band, x, y):
    return np.sin((3 + 7 * band) * x + band) * np.cos((20 - 3 * band) * y)


def write_covariates(path, side):
    """In compressed strips, as most programs write them. Windows suit those least."""
    transform = rasterio.Affine(1 / side, 0, 0, 0, -1 / side, 1)
    profile = {"dtype": "float32", "nodata": -9999, "compress": "deflate", "zlevel": 1}
    with rasterio.open(
        path, "w", "GTiff", side, side, len(BANDS), "EPSG:3857", transform, **profile
    ) as raster:
        raster.descriptions = BANDS
        centres = (np.arange(side) + 0.5) / side
        for top in range(0, side, 100):
            y = 1 - centres[top : top + 100, None]
            values = np.array([covariate(band, centres, y) for band in range(len(BANDS))])
            raster.write(values, window=((top, top + len(y)), (0, side)))


coords = np.random.default_rng(0).random((SITES, 2))
z = sum(covariate(band, *coords.T) ** 2 for band in range(len(BANDS)))
samples = pd.DataFrame(coords, columns=["x", "y"])
samples["z"] = z + gw.simulate(coords, COVARIANCE, random_state=0)

heading("Cells", "Seconds", "Peak, MB", f"Under {TARGET / 1e9} GB")
for cells in map(float, sys.argv[1:2] or ["1e8"]):
    with tempfile.TemporaryDirectory() as scratch:
        table, rasters, model, out = (
            Path(scratch, name) for name in ("samples.csv", "bands.tif", "m.gw", "map.tif")
        )
        samples.to_csv(table, index=False)
        write_covariates(rasters, side := math.isqrt(int(cells)))
        run_command("fit", table, "--target", "z", "--rasters", rasters, "-o", model, *sys.argv[2:])
        seconds, peak = run_command("predict", model, "--rasters", rasters, "-o", out)
        row(f"{side**2:,}", seconds, round(peak / 1e6), "yes" if peak < TARGET else "no")
