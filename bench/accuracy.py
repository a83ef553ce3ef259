"""Default models on the public data sets, beside rivals that get the same columns.

python bench/accuracy.py [SET ...]
"""

import sys
import warnings

import lightgbm
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import geowhiten as gw
from common import heading, rmse, row
from datasets import SETS, as_numbers, gaps, interval_score, splits, worst_fifth

KRIGED = ("rockies", "modis")  # these have no features, and their intervals are Kriging's
COUNTS = (1, 5, 20)


def with_neighbours(name, X, y, new_X):
    """Adds the mean response at the nearest other rows, and their distance.

    Nearness is on the map, and also with any time or depth at two scales.
    """
    _, coords, layer = SETS[name]
    both = pd.concat([X, new_X])
    spaces = [points := both[coords].to_numpy(float)]
    if layer:
        axis = both[layer].to_numpy(float) * np.ptp(points, axis=0).max() / np.ptp(both[layer])
        spaces += [np.column_stack([points, factor * axis]) for factor in (1, 100)]
    for number, space in enumerate(spaces):
        distance, rows = KDTree(space[: len(X)]).query(space, COUNTS[-1] + 1)
        others = np.argsort(rows == np.arange(len(space))[:, None], axis=1, kind="stable")
        distance, rows = (np.take_along_axis(each, others, 1) for each in (distance, rows))
        for count in COUNTS:
            both[f"mean_{number}_{count}"] = y[rows[:, :count]].mean(axis=1)
            both[f"distance_{number}_{count}"] = distance[:, count - 1]
    return both[: len(X)], both[len(X) :]


def boosted(X, y, new_X, leaves):
    """Its rounds come from early stopping, and it is then fitted to all rows."""
    settings = {"num_leaves": leaves, "learning_rate": 0.05, "feature_fraction": 0.7, "verbose": -1}
    held, whole = np.random.default_rng(0).random(len(y)) < 0.15, lightgbm.Dataset(X, y)
    train, check = (whole.subset(np.flatnonzero(rows)) for rows in (~held, held))
    stop = lightgbm.early_stopping(30, verbose=False)
    rounds = lightgbm.train(settings, train, 1_000, [check], callbacks=[stop]).best_iteration
    return lightgbm.train(settings, whole, rounds).predict(new_X)


def score(name, X, y, new_X, new_y):
    """Each model's RMSE, and the test rows' details for the intervals."""
    models = [gw.Kriging().fit(X, y)]
    if name not in KRIGED:
        models.insert(0, gw.SpatialRegressor().fit(X, y))
    means = [model.predict(new_X) for model in models]
    bounds = models[0].predict_interval(new_X, level=0.9).T
    details = np.array([means[0], *bounds, new_y, gaps(name, X, new_X)])
    if name not in KRIGED:
        X, new_X = as_numbers(X, new_X)
        for known, new in ((X, new_X), with_neighbours(name, X, y, new_X)):
            means += [boosted(known, y, new, leaves) for leaves in (12, 48)]
    return [rmse(mean, new_y) for mean in means], details


warnings.simplefilter("ignore", gw.ExtrapolationWarning)
heading(
    "Data",
    "SpatialRegressor",
    "Kriging",
    "LightGBM",
    "LightGBM with neighbours",
    "90% coverage",
    "Worst fifth",
    "Interval score",
)
for name in sys.argv[1:] or SETS:
    errors, details = zip(*(score(name, *split) for split in splits(name)), strict=True)
    errors, (mean, lower, upper, y, gap) = np.median(errors, axis=0), np.hstack(details)
    if name in KRIGED:
        cells = "", errors[0], "", ""
    else:  # a rival gets the better of its two tree sizes on the test rows
        cells = *errors[:2], min(errors[2:4]), min(errors[4:])
    covered = (lower <= y) & (y <= upper)
    shares = (f"{share:.1%}" for share in (covered.mean(), worst_fifth(covered, mean, gap)))
    row(name, *cells, *shares, interval_score(lower, upper, y))
