"""Draws docs/images/pm25.png: boosting on the weather and the coordinates, and made spatial."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

import geowhiten as gw
from common import data_folder

X, grid = (pd.read_csv(data_folder() / name) for name in ("pm25.csv", "pm25_grid.csv.gz"))
y, learner = X.pop("pm25"), HistGradientBoostingRegressor(random_state=0)
maps = {
    "Plain boosting, with coordinates": learner.fit(X, y).predict(grid),
    "SpatialRegressor": gw.SpatialRegressor(learner).fit(X, y).predict(grid),
}

figure, panels = plt.subplots(1, 2, figsize=(11, 3.3), sharey=True, layout="constrained")
colours = {"vmin": 0, "vmax": y.quantile(0.995)}
for axes, (title, values) in zip(panels, maps.items(), strict=True):
    axes.scatter(grid.longitude, grid.latitude, 11, values, marker="s", linewidths=0, **colours)
    dots = axes.scatter(X.longitude, X.latitude, 9, y, edgecolors="w", linewidths=0.3, **colours)
    axes.set(title=title, xlabel="longitude (degrees)", aspect=1.27)
panels[0].set_ylabel("latitude (degrees)")
figure.colorbar(dots, ax=panels, label="PM2.5 (µg/m³); dots are monitors", shrink=0.85)
figure.savefig(Path(__file__).parents[1] / "docs/images/pm25.png", dpi=110)
