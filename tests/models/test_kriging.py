import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

import geowhiten as gw
import reference

GSTAT = {
    "exponential": gw.Exponential(length_scale=450, variance=0.7, nugget=0.05),
    "spherical": gw.Spherical(length_scale=900, variance=0.59, nugget=0.05),
    "trend": gw.Exponential(length_scale=300, variance=0.2, nugget=0.05),
    "anisotropic": gw.Exponential(
        length_scale=700, variance=0.7, nugget=0.05, anisotropy=(30, 0.4)
    ),
}


@pytest.mark.parametrize("n_neighbors", ["auto", 155])
@pytest.mark.parametrize("name", GSTAT)
def test_predictions_equal_gstat(meuse, gstat, name, n_neighbors):
    expected, columns = gstat("kriging"), ["x", "y"] + ["dist"] * (name == "trend")
    model = gw.Kriging(covariance=GSTAT[name], n_neighbors=n_neighbors)
    mean, std = model.fit(meuse[columns], np.log(meuse.zinc)).predict(
        expected[columns], return_std=True
    )
    assert_allclose(mean, expected[f"{name}_mean"], rtol=1e-8)
    assert_allclose(std**2, expected[f"{name}_variance"], rtol=1e-8)


def test_leave_one_out_equals_gstat(meuse, gstat):
    mean, std = (
        gw.Kriging(covariance=GSTAT["exponential"]).fit(meuse[["x", "y"]], np.log(meuse.zinc)).loo()
    )
    assert_allclose(np.column_stack([mean, std**2]), gstat("loo"), rtol=1e-8)


@pytest.mark.parametrize("n_neighbors", [None, 120])
def test_predictions_equal_a_dense_solve(rng, coords, y, covariance, n_neighbors):
    X, new, noise = np.column_stack([coords, rng.random(120)]), rng.random((9, 3)), rng.random(120)
    model = gw.Kriging(coords=[0, 1], covariance=covariance, n_neighbors=n_neighbors)
    mean, std = model.fit(X, y, noise_variance=noise).predict(new, return_std=True)
    designs = [np.column_stack([np.ones(len(table)), table[:, 2]]) for table in (X, new)]
    expected, spread = reference.krige(coords, y, new[:, :2], covariance, *designs, noise)
    assert_allclose([mean, std**2], [expected, np.diag(spread)], rtol=1e-9)
    assert_allclose(model.predict(new, return_std=True, latent=True)[1] ** 2, std**2 - 0.3)
    assert_allclose(
        model.predict_interval(new, level=0.9).T,
        [mean - 1.6448536 * std, mean + 1.6448536 * std],
        atol=1e-6,
    )
    other = covariance.replace(length_scale=0.1)
    assert model.log_likelihood(other) == pytest.approx(
        reference.profile_log_likelihood(coords, y, designs[0], other, noise)
    )


def test_a_known_mean_gives_simple_kriging(rng, coords, y, covariance):
    new = rng.random((9, 2))
    mean, std = (
        gw.Kriging(covariance=covariance, mean=3).fit(coords, y).predict(new, return_std=True)
    )
    expected, spread = reference.krige(coords, y - 3, new, covariance, coords[:, :0], new[:, :0])
    assert_allclose([mean - 3, std**2], [expected, np.diag(spread)], rtol=1e-9)


@pytest.mark.parametrize("n_neighbors", [None, 30])
def test_leave_one_out_equals_real_refits(rng, covariance, n_neighbors):
    X = rng.random((200, 3))
    y = gw.simulate(X[:, :2], covariance, random_state=0) + X[:, 2]
    model = gw.Kriging(coords=[0, 1], covariance=covariance, n_neighbors=n_neighbors)
    mean, std = model.fit(X, y).loo()
    refits = np.hstack(
        [
            model.fit(np.delete(X, i, 0), np.delete(y, i)).predict(X[[i]], return_std=True)
            for i in range(200)
        ]
    )
    if n_neighbors is None:
        assert_allclose([mean, std], refits, rtol=1e-8)
    assert np.linalg.norm(mean - y) == pytest.approx(np.linalg.norm(refits[0] - y), rel=0.01)
    assert_allclose(std, refits[1], rtol=0.02)


@pytest.mark.parametrize("latent", [False, True])
@pytest.mark.parametrize(("n", "n_neighbors"), [(50, None), (1_100, 40)])
def test_samples_have_the_predicted_mean_and_covariance(rng, covariance, n, n_neighbors, latent):
    coords, new = rng.random((n, 2)), np.vstack([1 + 0.1 * rng.random((4, 2)), [[0.5, 0.5]] * 2])
    y = gw.simulate(coords, covariance, random_state=0)
    model = gw.Kriging(covariance=covariance, n_neighbors=n_neighbors).fit(coords, y)
    draws = model.sample(new, 8_000, latent=latent, random_state=0)
    spread = reference.krige(coords, y, new, covariance)[1] - 0.3 * latent * np.eye(6)
    std = np.sqrt(np.diag(spread))
    assert_allclose((draws.mean(axis=1) - model.predict(new)) / std, 0, atol=0.04)
    assert_allclose((np.cov(draws) - spread) / np.outer(std, std), 0, atol=0.05)
    assert_array_equal(*(model.sample(new, random_state=1) for _ in range(2)))


def test_a_grid_holds_the_predictions_at_its_cell_centres(coords, y, covariance):
    model = gw.Kriging(covariance=covariance).fit(coords, y)
    grid = model.predict_grid((0.5, 0.25), bounds=(0, 0, 2, 1), max_distance=0.5, crs="EPSG:28992")
    assert_allclose([grid.x, grid.y], [[0.25, 0.75, 1.25, 1.75], [0.875, 0.625, 0.375, 0.125]])
    cell = grid.sel(x=0.75, y=0.125)
    assert_allclose(
        [[cell["mean"]], [cell["std"]]], model.predict([[0.75, 0.125]], return_std=True)
    )
    assert_array_equal(np.isnan(grid["mean"]), [[False, False, False, True]] * 4)
    assert grid.attrs["crs"] == "EPSG:28992"


@pytest.mark.parametrize(("east", "north"), [("lon", "lat"), ("x", "y"), ("Easting", "Northing")])
def test_a_grid_is_north_up_whatever_the_column_order(coords, east, north):
    table = pd.DataFrame({north: coords[:, 1], east: coords[:, 0]})
    for given in ("auto", [north, east]):
        grid = (
            gw.Kriging(coords=given)
            .fit(table, table[north])
            .predict_grid(0.25, bounds=(0, 0, 1, 1))
        )
        assert grid["mean"].dims == (north, east)
        assert_allclose(grid["mean"][:, 1], [0.875, 0.625, 0.375, 0.125], atol=0.01)


def test_a_grid_spans_data_that_cross_the_antimeridian(coords, y):
    degrees = (coords * 2 + [179, 0] + 180) % 360 - 180
    grid = gw.Kriging(geographic=True).fit(degrees, y).predict_grid(0.5)
    assert_allclose(grid.lon, [179.25, 179.75, 180.25, 180.75], atol=0.05)


def test_cloud_gaps_are_filled_with_default_settings(data):
    table = pd.read_csv(data / "modis.csv.gz")
    train, test = table[table.test == 0], table[table.test == 1]
    model = gw.Kriging().fit(train[["lon", "lat"]], train.temperature)
    mean, std = model.predict(test[["lon", "lat"]], return_std=True)
    assert np.sqrt(np.mean((mean - test.temperature) ** 2)) <= 1.38
    assert 0.93 <= np.mean(np.abs(mean - test.temperature) < 1.96 * std) <= 0.97


def test_bad_input_is_named(coords, y):
    named = pd.DataFrame(coords, columns=["a", "b"])
    with_trend = gw.Kriging(coords=[0]).fit(coords, y)
    for call, message in [
        (lambda: gw.Kriging().fit(named, y), r"among \['a', 'b'\]"),
        (lambda: gw.Kriging(coords=["a", "c"]).fit(named, y), "the column 'c'"),
        (lambda: gw.Kriging(coords=[0], mean=0).fit(coords, y), "known mean"),
        (lambda: with_trend.predict_grid(0.1), "trend's columns"),
        (lambda: with_trend.predict_interval(coords, level=95), "between 0 and 1"),
        (lambda: with_trend.log_likelihood(gw.Exponential()), "no value for"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@parametrize_with_checks([gw.Kriging(), gw.Kriging(n_neighbors=10)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)
