import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pyproj import Transformer

import geowhiten as gw
import reference
from fields import covered, rmse

both = pytest.mark.parametrize("make", [gw.Kriging, gw.SpatialRegressor])


def panel(sites, days, seed=0, memory=0.0):
    """Every site on every day: a lasting effect, a day-wide shift and a passing field."""
    rng, site = np.random.default_rng(seed), np.tile(np.arange(len(sites)), days)
    day = np.arange(days).repeat(len(sites))
    X = pd.DataFrame(sites[site], columns=["x", "y"])
    lasting = gw.Exponential(length_scale=0.3, variance=1, nugget=0.1)
    passing = gw.Exponential(length_scale=(0.4, 0.4, 2), variance=1, nugget=0.05)
    shifts = rng.normal(0, 2, days)
    for i in range(1, days):
        shifts[i] = memory * shifts[i - 1] + np.sqrt(1 - memory**2) * shifts[i]
    y = gw.simulate(sites, lasting, random_state=seed)[site] + shifts[day]
    y += gw.simulate(np.column_stack([X, day]), passing, random_state=seed + 100)
    return X.assign(date=pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")), y, site, day


@both
def test_a_date_that_matters_becomes_a_coordinate_whatever_the_row_order(make, rng):
    X, y, site, day = panel(rng.random((100, 2)), 20)
    known, predictions = np.flatnonzero(site < 30), []
    for rows in (known, known[np.argsort(site[known], kind="stable")], rng.permutation(known)):
        model = make().fit(X.iloc[rows], y[rows])
        predictions.append(model.predict(X[site >= 30]))
    assert model.coords_ == ["x", "y", "date"]
    assert_allclose(predictions[1:], [predictions[0]] * 2, atol=1e-6)
    daily_means = np.bincount(day[known], y[known])[day[site >= 30]] / 30
    assert rmse(predictions[0], y[site >= 30]) < 0.9 * rmse(daily_means, y[site >= 30])
    assert covered(model, X[site >= 30], y[site >= 30]).mean() > 0.9


@both
def test_a_date_that_tells_nothing_stays_a_feature(make, rng):
    X = pd.DataFrame(rng.random((300, 2)), columns=["x", "y"])
    y = gw.simulate(X, gw.Exponential(length_scale=0.2, variance=1, nugget=0.1), random_state=0)
    X["date"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=300), "D")
    assert make().fit(X, y).coords_ == ["x", "y"]


def test_a_date_has_its_length_scale_in_days(rng):
    X, y, _, day = panel(rng.random((10, 2)), 10)
    covariance = gw.Exponential(length_scale=(0.4, 0.4, 2), variance=1, nugget=0.1)
    model = gw.Kriging(coords=["x", "y", "date"], covariance=covariance)
    by_number = model.fit(X.assign(date=day), y).predict(X.assign(date=day + 0.5))
    noon = X.assign(date=X.date + pd.Timedelta(hours=12))
    assert_allclose(model.fit(X, y).predict(noon), by_number, atol=1e-8)


@pytest.mark.parametrize(
    ("make", "memory"), [(gw.Kriging, 0), (gw.Kriging, 0.7), (gw.SpatialRegressor, 0)]
)
def test_missing_days_of_a_grid_beat_the_mean_of_the_adjacent_days(make, memory):
    grid, results = np.column_stack(np.divmod(np.arange(36), 6)) / 6, []
    for seed in range(2):
        X, y, _, day = panel(grid, 81, seed, memory)
        gone = np.flatnonzero(day % 4 == 2)
        model = make().fit(X.drop(gone), np.delete(y, gone))
        errors = (
            rmse(model.predict(X.iloc[gone]), y[gone]),
            rmse((y[gone - 36] + y[gone + 36]) / 2, y[gone]),
        )
        results.append([*errors, covered(model, X.iloc[gone], y[gone]).mean()])
    ours, adjacent, coverage = np.mean(results, axis=0)
    assert ours <= adjacent
    assert coverage >= 0.9


def test_soil_profiles_in_degrees_equal_those_in_metres(data):
    table = pd.read_csv(data / "edgeroi.csv")
    project = Transformer.from_crs("EPSG:4326", "EPSG:28355", always_xy=True)
    table["x"], table["y"] = project.transform(table.lon, table.lat)
    known, new = table[table.test == 0], table[table.test == 1]
    degrees, metres = (
        rmse(gw.Kriging(coords=coords).fit(known[coords], known.ph).predict(new[coords]), new.ph)
        for coords in (["lon", "lat", "depth"], ["x", "y", "depth"])
    )
    assert degrees == pytest.approx(metres, rel=0.01)
    assert degrees < 0.91


def test_profiles_with_depths_of_their_own_get_a_curve(rng):
    sites, site = rng.random((260, 2)), np.arange(260).repeat(5)
    X = pd.DataFrame(sites[site], columns=["x", "y"]).assign(depth=rng.uniform(0, 200, len(site)))
    lasting = gw.Exponential(length_scale=0.3, variance=0.3, nugget=0.05)
    within = gw.Exponential(length_scale=(1e-4, 1e-4, 80), variance=0.5, nugget=0.02)
    curve = 3 * np.exp(-X.depth / 50)
    y = curve + gw.simulate(sites, lasting, random_state=0)[site]
    y += gw.simulate(X, within, random_state=1)
    known, new = site < 160, site >= 160
    model = gw.Kriging(coords=list(X)).fit(X[known], y[known])
    assert "a map-wide curve" in model.notes_[0]

    def covariance(a, b):
        on_map = reference.cross_covariance(X[a][["x", "y"]], X[b][["x", "y"]], lasting)
        return on_map + reference.cross_covariance(X[a], X[b], within)

    noise = 0.05 * (site[known, None] == site[known]) + 0.02 * np.eye(known.sum())
    weights = np.linalg.solve(covariance(known, known) + noise, (y - curve)[known])
    best = curve[new] + covariance(new, known) @ weights  # knows the curve and the covariance
    assert rmse(model.predict(X[new]), y[new]) < 1.04 * rmse(best, y[new])
    assert 0.92 < covered(model, X[new], y[new]).mean() < 0.98
    draws, std = (
        model.sample(X[new][:20], 2_000, random_state=0),
        model.predict(X[new][:20], return_std=True)[1],
    )
    assert_allclose(draws.std(axis=1), std, rtol=0.1)


def test_soil_profiles_are_not_mapped_in_streaks(data):
    table = pd.read_csv(data / "edgeroi.csv").query("test == 0")
    model = gw.Kriging().fit(table[["lon", "lat", "depth"]], table.ph)
    grid = model.predict_grid(0.004, at={"depth": 15})["mean"].to_numpy()
    east, north = (np.diff(grid, axis=axis).std() for axis in (1, 0))
    assert 0.7 < east / north < 1.4
