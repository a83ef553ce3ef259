"""The main job on simulated data. It needs no extra, and fails unless the spatial model wins."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

import geowhiten as gw

X = np.random.default_rng(0).random((5_000, 4))  # two coordinates, then two features
field = gw.Exponential(length_scale=0.1, variance=4, nugget=0.1)
y = 3 * np.sin(6 * X[:, 2]) + X[:, 3] + gw.simulate(X[:, :2], field, random_state=0)

learner = HistGradientBoostingRegressor(random_state=0)
plain, spatial = (
    model.fit(X[:4_000], y[:4_000]).score(X[4_000:], y[4_000:])
    for model in (learner, gw.SpatialRegressor(learner))
)
print(f"R2 on held-out rows: {plain:.3f} plain, {spatial:.3f} spatial")
raise SystemExit(spatial <= plain)
