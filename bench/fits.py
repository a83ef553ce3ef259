"""The seconds of default fits, and of predicting one row.

It uses only what every release has, so running it under two versions compares them.
"""

import warnings

import lightgbm
import numpy as np

import geowhiten as gw
from common import COVARIANCE, heading, row, timed
from datasets import as_numbers, splits


def kriging(rows, coordinates=2):
    rng, seconds = np.random.default_rng(0), []
    for _ in range(3):  # the number of steps varies with the field
        X = rng.random((rows, coordinates))
        y = gw.simulate(X[:, :2], COVARIANCE, random_state=rng)
        seconds.append(timed(lambda: gw.Kriging().fit(X, y), 0.4)[0])  # noqa: B023
    row(f"Kriging, {rows:,} rows, {coordinates} coordinates", np.median(seconds))


def regressor(name):
    ((X, y, new_X, _),) = splits(name)
    X, new_X = as_numbers(X, new_X)
    seconds, model = timed(lambda: gw.SpatialRegressor().fit(X, y))
    row(f"SpatialRegressor, {name}", seconds)
    if name == "california":
        peer, one = lightgbm.LGBMRegressor(n_estimators=500, verbose=-1).fit(X, y), new_X[:1]
        row("Its prediction of one row", timed(lambda: model.predict(one))[0])
        row("That of LightGBM with 500 trees", timed(lambda: peer.predict(one))[0])


warnings.simplefilter("ignore")
heading("Fit", "Seconds")
for size in ((100,), (1_000,), (50_000,), (500, 3), (500, 20)):
    kriging(*size)
for name in ("ames", "edgeroi", "friedman", "california", "lucas", "argo", "pm10", "bcef"):
    regressor(name)
