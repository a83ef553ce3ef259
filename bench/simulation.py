"""The simulation study of Heaton, Millane and Rhodes: test RMSE from 50,000 rows.

Sites are uniform on the unit square, with ten uniform features. Errors have variance 9: all of it
noise, or a quarter noise and the rest an exponential field with length scale 0.1.
"""

import numpy as np
from sklearn.base import clone

import geowhiten as gw
from common import heading, rmse, row
from learners import make_learners

TRAIN, TEST = 50_000, 10_000
rng = np.random.default_rng(0)
X = rng.random((TRAIN + TEST, 12))
features = X[:, 2:]
a, b, c, d, e = features.T[:5]
linear = features @ rng.normal(scale=5, size=10)
friedman = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
field = gw.Exponential(length_scale=0.1, variance=6.75, nugget=2.25)
correlated = gw.simulate(X[:, :2], field, random_state=0)
scenarios = {
    "Linear, independent": linear + rng.normal(scale=3, size=len(X)),
    "Linear, correlated": linear + correlated,
    "Non-linear, correlated": friedman + correlated,
}

heading("Scenario", "Learner", "Plain, with coordinates", "Whitened", "Auto")
for scenario, y in scenarios.items():
    for name, learner in make_learners(TRAIN).items():
        predictions = [clone(learner).fit(X[:TRAIN], y[:TRAIN]).predict(X[TRAIN:])]
        for method in ("whiten", "auto"):
            model = gw.SpatialRegressor(learner, method=method, calibrate=False).fit(
                X[:TRAIN], y[:TRAIN]
            )
            predictions.append(model.predict(X[TRAIN:]))
        row(scenario, name, *(f"{rmse(values, y[TRAIN:]):.3f}" for values in predictions))
