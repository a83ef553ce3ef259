"""The PM2.5 study of Heaton, Millane and Rhodes: median test RMSE over 72 block splits."""

import warnings

import numpy as np
from sklearn.base import clone

import geowhiten as gw
from common import heading, pm25_splits, rmse, row
from learners import make_learners

COORDS = ["longitude", "latitude"]
splits = list(pm25_splits())
warnings.simplefilter("ignore", gw.ExtrapolationWarning)


def median_error(model, columns=slice(None)):
    errors = [
        rmse(clone(model).fit(X.loc[:, columns], y).predict(new_X.loc[:, columns]), new_y)
        for X, y, new_X, new_y in splits
    ]
    return np.median(errors)


heading("Learner", "Features alone", "With coordinates", "Whitened", "Below the better by")
for name, learner in make_learners(605).items():
    plain = median_error(learner, splits[0][0].columns.drop(COORDS)), median_error(learner)
    whitened = median_error(gw.SpatialRegressor(learner, method="whiten", calibrate=False))
    row(name, *(f"{error:.2f}" for error in (*plain, whitened)), f"{1 - whitened / min(plain):.0%}")
print(f"\nKriging on the coordinates alone: {median_error(gw.Kriging(), COORDS):.2f}")
