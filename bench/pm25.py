"""The PM2.5 study of Heaton, Millane and Rhodes: median test RMSE over 72 block splits."""

import numpy as np
from sklearn.base import clone

import geowhiten as gw
from common import heading, pm25_splits, rmse, row
from learners import make_learners

COORDS = ["longitude", "latitude"]
splits = list(pm25_splits())

heading("Learner", "Features alone", "Whitened", "Lower by")
for name, learner in make_learners(605).items():
    errors = []
    for X, y, new_X, new_y in splits:
        plain = clone(learner).fit(X.drop(columns=COORDS), y).predict(new_X.drop(columns=COORDS))
        spatial = gw.SpatialRegressor(learner, method="whiten").fit(X, y).predict(new_X)
        errors.append([rmse(plain, new_y), rmse(spatial, new_y)])
    before, after = np.median(errors, axis=0)
    row(name, f"{before:.2f}", f"{after:.2f}", f"{1 - after / before:.0%}")
