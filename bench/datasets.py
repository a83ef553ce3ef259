"""The public data sets with a numeric response, and the scores of a prediction."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from common import data_folder, pm25_splits

# The response, the map's coordinates, and a time or depth if rows have one.
SETS = {
    "friedman": ("response", ["x", "y"], None),
    "california": ("log_value", ["longitude", "latitude"], None),
    "argo": ("temp100", ["lon", "lat"], "day"),
    "lucas": ("log_price", ["x", "y"], "sdate"),
    "ames": ("log_price", ["Longitude", "Latitude"], None),
    "california_blocks": ("log_value", ["longitude", "latitude"], None),
    "bcef": ("FCH", ["x", "y"], None),
    "jason3": ("windspeed", ["lon", "lat"], "time"),
    "pm10": ("pm10", ["x", "y"], "date"),
    "edgeroi": ("ph", ["lon", "lat"], "depth"),
    "pm25": ("pm25", ["longitude", "latitude"], None),
    "eberg": ("sand", ["x", "y"], None),
    "rockies": ("elev", ["lon", "lat"], None),
    "modis": ("temperature", ["lon", "lat"], None),
}


def read(name):
    """With its dates parsed and its codes as classes."""
    table = pd.read_csv(next(data_folder().glob(f"{name}.csv*")))
    for column in {"date", "sdate"} & set(table):
        table[column] = pd.to_datetime(table[column])
    return table.astype(dict.fromkeys({"PRMGEO6", "LNCCOR6"} & set(table), "category"))


def splits(name):
    """Each split's X and y to train on, then X and y to test on."""
    if name == "pm25":
        return list(pm25_splits())
    table = read(name)
    if name == "eberg":
        table = table.drop(columns="soil").dropna(subset="sand")
    test, y = table.pop("test").to_numpy() == 1, table.pop(SETS[name][0]).to_numpy()
    return [(table[~test], y[~test], table[test], y[test])]


def gaps(name, X, new_X):
    """Each test row's distance on the map from the nearest training row."""
    coords = SETS[name][1]
    return KDTree(X[coords]).query(new_X[coords])[0]


def interval_score(lower, upper, y):
    """Of 90% intervals: their width, and 20 times the distance by which the truth lies outside."""
    return float(np.mean(upper - lower + 20 * np.abs(y - y.clip(lower, upper))))


def worst_fifth(covered, *keys):
    """The lowest coverage in a fifth of the rows, sorted by any of the keys."""
    orders = (np.argsort(key, kind="stable") for key in keys)
    return min(covered[rows].mean() for order in orders for rows in np.array_split(order, 5))


def as_numbers(X, new_X):
    """For a rival: dates as days, and text as categories."""
    both = pd.concat([X, new_X])
    for name, column in both.items():
        if column.dtype.kind == "M":
            both[name] = (column - column.min()).dt.days
        elif column.dtype.kind == "O":
            both[name] = column.astype("category")
    return both[: len(X)], both[len(X) :]
