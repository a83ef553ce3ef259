"""SpatialRegressor against GPBoost's boosting with a Vecchia model. A large set takes an hour.

python bench/boosting.py [SET ...]

GPBoost's trees get every column, the coordinates too, and its field any time or depth. Its round
count comes from early stopping on a fifth of the training rows, which is not counted in its time.
"""

import sys
import time

import gpboost
import numpy as np
import pandas as pd

import geowhiten as gw
from common import heading, rmse, row
from datasets import SETS, as_numbers, splits

SETTINGS = {"num_leaves": 31, "min_data_in_leaf": 20, "verbose": -1}
# Its steps grow with the inverse of the error variance, so it searches each one's length.
SETTINGS |= {"learning_rate": 0.1, "line_search_step_length": True}


def vecchia(sites):
    family = "exponential" if sites.shape[1] == 2 else "exponential_ard"
    return gpboost.GPModel(gp_coords=sites, cov_function=family, gp_approx="vecchia")


def best_rounds(X, sites, y):
    held = np.random.default_rng(0).random(len(y)) < 0.2
    model, train = vecchia(sites[~held]), gpboost.Dataset(X[~held], y[~held])
    model.set_prediction_data(gp_coords_pred=sites[held])
    valid = gpboost.Dataset(X[held], y[held], reference=train)
    options = {"valid_sets": valid, "early_stopping_rounds": 10, "verbose_eval": False}
    return gpboost.train(SETTINGS, train, 1_000, gp_model=model, **options).best_iteration


def compare(name):
    ((X, y, new_X, new_y),), (_, coords, layer) = splits(name), SETS[name]
    start = time.process_time()
    ours = gw.SpatialRegressor().fit(X, y).predict(new_X)
    seconds = time.process_time() - start

    tables = as_numbers(X, new_X)
    sites, new_sites = (table[coords + [layer] * bool(layer)].to_numpy(float) for table in tables)
    known, new = (pd.get_dummies(table).to_numpy(float) for table in tables)
    rounds = best_rounds(known, sites, y)
    start = time.process_time()
    booster = gpboost.train(SETTINGS, gpboost.Dataset(known, y), rounds, gp_model=vecchia(sites))
    theirs = booster.predict(new, gp_coords_pred=new_sites)["response_mean"]
    peer = time.process_time() - start
    errors = rmse(ours, new_y), rmse(theirs, new_y)
    row(name, *errors, rounds, seconds, peer, f"{peer / seconds:.1f}x")


heading("Data", "RMSE", "GPBoost RMSE", "Its rounds", "CPU s", "GPBoost CPU s", "Faster by")
for name in sys.argv[1:] or ["ames", "edgeroi", "friedman", "california"]:
    compare(name)
