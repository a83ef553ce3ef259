"""SpatialRegressor with default settings on the public data sets: errors and interval coverage."""

import numpy as np
from scipy.spatial import KDTree
from sklearn.ensemble import HistGradientBoostingRegressor

import geowhiten as gw
from common import heading, load_split, pm25_splits, rmse, row


def score(X, y, new_X, new_y):
    """The RMSE of each method; then for each test row, its gap to the data and if it is covered."""
    models = [
        gw.SpatialRegressor(HistGradientBoostingRegressor(), method=method).fit(X, y)
        for method in ("auto", "backfit", "whiten")
    ] + [gw.Kriging().fit(X, y), gw.SpatialRegressor().fit(X, y)]
    lower, upper = models[0].predict_interval(new_X, level=0.9).T
    gaps = KDTree(X[models[0].coords_]).query(new_X[models[0].coords_])[0]
    errors = [rmse(model.predict(new_X), new_y) for model in models]
    return errors, np.array([gaps, (lower <= new_y) & (new_y <= upper), upper - lower])


heading(
    "Data",
    "Auto",
    "Backfit",
    "Whiten",
    "Linear",
    "Auto, default learner",
    "90% coverage",
    "Near, middle, far third",
    "Width, far over near",
)
for name in ("friedman", "california", "argo", "pm25"):
    splits = pm25_splits() if name == "pm25" else [load_split(name)]
    errors, details = zip(*(score(*split) for split in splits), strict=True)
    gaps, covered, widths = np.hstack(details)
    thirds = np.array_split(np.argsort(gaps, kind="stable"), 3)
    row(
        name,
        *np.median(errors, axis=0),
        f"{covered.mean():.1%}",
        ", ".join(f"{covered[rows].mean():.1%}" for rows in thirds),
        f"{widths[thirds[2]].mean() / widths[thirds[0]].mean():.2f}",
    )
