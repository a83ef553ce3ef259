"""Inputs that break other spatial libraries, through every interface."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import geowhiten as gw
import interfaces
import reference

everywhere = pytest.mark.parametrize("predict", interfaces.ALL)
in_python = pytest.mark.parametrize("predict", interfaces.LIBRARY)
FREE = gw.Exponential(anisotropy=False)


@pytest.fixture
def targets():
    return np.random.default_rng(5).random((15, 2))


@everywhere
def test_a_repeated_site_needs_a_nugget(predict, covariance, targets):
    coords, y = np.array([[0, 0], [0, 0], [1, 0], [0, 1]]), np.array([1, 3, 2, 2])
    expected = reference.krige(coords, y, targets, covariance)[0]
    assert_allclose(predict(coords, y, targets, covariance)[0], expected)
    rows = "1 and 2" if predict is interfaces.command_line else "0 and 1"
    with pytest.raises(ValueError, match=f"Rows {rows} are at the same site"):
        predict(coords, y, targets, covariance.replace(nugget=0))


@everywhere
def test_copies_of_a_site_do_not_crowd_out_the_others(predict, coords, covariance):
    sites = np.vstack([np.repeat(coords[:1], 40, axis=0), coords[1:61]])
    y = gw.simulate(sites, covariance, random_state=0)
    targets = np.add(coords[0], [[0.04, 0], [-0.04, -0.04]])
    expected = reference.krige(sites, y, targets, covariance)[0]
    assert_allclose(predict(sites, y, targets, covariance)[0], expected, atol=0.03)


@everywhere
def test_many_rows_on_few_sites_give_the_sites_means(predict, coords, covariance, rng):
    site = rng.integers(50, size=100_000)
    y = gw.simulate(coords[site], covariance, random_state=0)
    mean, std = predict(coords[site], y, coords[:50], FREE)
    assert_allclose(mean, np.bincount(site, y) / np.bincount(site), atol=0.005)
    assert_allclose(std, 0.3**0.5, rtol=0.02)


def test_every_neighbor_of_a_copy_is_earlier(coords, covariance, rng):
    whitener = gw.Whitener(coords[rng.integers(50, size=100_000)], covariance)
    rank = np.append(np.argsort(whitener.order), -1)
    assert (rank[whitener.neighbors] < rank[:-1, None]).all()


@in_python
def test_nearly_coincident_smooth_sites_give_a_result_or_an_error(predict, coords, targets):
    sites = np.vstack([coords, 0.5 + 1e-8 * coords[:10]])
    smooth, y = gw.Matern(smoothness=2.5, length_scale=0.3, variance=1), np.sin(3 * sites[:, 0])
    with pytest.raises(ValueError, match="nugget"):
        predict(sites, y, targets, smooth.replace(nugget=0), n_jobs=4)
    assert_allclose(
        predict(sites, y, targets, smooth, n_jobs=4)[0], np.sin(3 * targets[:, 0]), atol=0.02
    )


@everywhere
def test_longitudes_wrap(predict, coords, y):
    degrees = coords * 4 + [-6, 40]
    covariance = gw.Exponential(length_scale=90, variance=1, nugget=0.1)
    mean, std = predict(degrees, y, [[-3.7, 42], [356.3, 42]], covariance, geographic=True)
    assert_allclose([mean[0], std[0]], [mean[1], std[1]], rtol=1e-9)
    across = predict([[179.9, 0], [-179.9, 0]], [1, 3], [[180, 0]], covariance, geographic=True)
    assert_allclose(across[0], 2)
    with pytest.raises(ValueError, match="same site"):
        predict(
            [[0, 90], [120, 90]], [1, 3], [[0, 0]], covariance.replace(nugget=0), geographic=True
        )


@everywhere
@pytest.mark.parametrize(
    ("site", "advice"), [((47.6, -122.3), "swapped"), ((630000, 4272000), "projected")]
)
def test_what_cannot_be_degrees_is_explained(predict, coords, y, site, advice):
    with pytest.raises(ValueError, match=advice):
        predict(coords + site, y, coords, None, geographic=True)
    with pytest.raises(ValueError, match=advice):
        predict(coords, y, coords + site, FREE, geographic=True)


@everywhere
def test_projected_offsets_change_nothing(predict, coords, y, targets):
    shift = np.array([630000, 4272000])
    assert_allclose(
        predict(500 * coords + shift, y, 500 * targets + shift, None),
        predict(500 * coords, y, 500 * targets, None),
        atol=1e-6,
    )


def test_projected_coordinates_work_as_a_trend(coords, y, targets):
    near, far = (
        gw.Kriging(coords=[0, 1]).fit(np.tile(500 * coords + shift, 2), y)
        for shift in (0, np.array([630000, 4272000]))
    )
    assert near.covariance_.values() == pytest.approx(far.covariance_.values(), rel=1e-6)
    assert_allclose(
        near.predict(np.tile(500 * targets, 2)),
        far.predict(np.tile(500 * targets + [630000, 4272000], 2)),
        atol=1e-6,
    )


@everywhere
@pytest.mark.parametrize(("length", "size", "shift"), [(1e-6, 1e6, 0), (1e6, 1e-6, 0), (1, 1, 1e6)])
def test_results_scale_and_shift_with_the_data(predict, coords, y, targets, length, size, shift):
    mean, std = predict(coords * length, y * size + shift, targets * length, None)
    assert_allclose(
        [(mean - shift) / size, std / size], predict(coords, y, targets, None), atol=1e-6
    )


def test_estimates_scale_and_shift_with_the_data(coords, y, rng):
    features = rng.random((120, 2))
    plain = gw.fit_covariance(coords, y, features)
    moved = gw.fit_covariance(coords * 1e-6, (y + 1e6) * 1e6, features + 1e6)
    assert_allclose(moved.coef, plain.coef * 1e6, rtol=1e-6)
    assert_allclose(
        list(moved.covariance.values().values()),
        np.multiply(list(plain.covariance.values().values()), [1e-6, 1e12, 1e12]),
        rtol=1e-6,
    )


def read_only(array, folder):
    array = array.copy()
    array.flags.writeable = False
    return array


def memory_mapped(array, folder):
    np.save(path := folder / f"{array.shape}.npy", array)
    return np.load(path, mmap_mode="r")


def pandas_table(array, folder):
    index = np.random.default_rng(array.ndim).permutation(len(array))
    return pd.DataFrame(array, index, ["x", "y"]) if array.ndim == 2 else pd.Series(array, index)


CONTAINERS = {
    "integer": lambda array, _: array.astype(np.int16),
    "float32": lambda array, _: array.astype(np.float32),
    "big-endian": lambda array, _: array.astype(">f8"),
    "strided": lambda array, _: np.repeat(array, 2, axis=0)[::2],
    "Fortran": lambda array, _: np.asfortranarray(array),
    "misaligned": lambda array, _: np.frombuffer(b"." + array.tobytes(), offset=1).reshape(
        array.shape
    ),
    "lists": lambda array, _: array.tolist(),
    "read-only": read_only,
    "memory-mapped": memory_mapped,
    "pandas": pandas_table,
    "polars": lambda array, _: (
        pl.DataFrame(array, ["x", "y"]) if array.ndim == 2 else pl.Series(array)
    ),
}


@in_python
@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_float64_answer(predict, coords, y, targets, container, tmp_path):
    arrays = [np.round(1000 * array) for array in (coords, y, targets)]
    given = [CONTAINERS[container](array.copy(), tmp_path) for array in arrays]
    assert_allclose(predict(*given, FREE), predict(*arrays, FREE), rtol=1e-12)
    for after, before in zip(given, arrays, strict=True):
        assert_array_equal(after, before)


@everywhere
@pytest.mark.parametrize("offset", [0, 1e-12])
def test_without_a_nugget_the_data_are_reproduced(predict, coords, y, covariance, offset):
    mean, std = predict(coords, y, coords + offset, covariance.replace(nugget=0))
    assert_allclose(mean, y, atol=1e-5)
    assert ((std >= 0) & (std < 1e-4)).all()
    sites = gw.Whitener(coords, covariance.replace(nugget=0)).at(coords + offset)
    assert_allclose(sites.recorrelate(sites.whiten(y + 1, y), y), y + 1)


@everywhere
def test_a_noiseless_smooth_curve_is_interpolated(predict):
    coords, targets = (np.column_stack([np.linspace(0, 1, n), np.zeros(n)]) for n in (50, 77))
    mean = predict(coords, np.sin(6 * coords[:, 0]), targets, gw.Gaussian())[0]
    assert_allclose(mean, np.sin(6 * targets[:, 0]), atol=1e-3)


def test_a_nugget_floor_is_reported():
    x = np.linspace(0, 1, 50)
    fit = gw.fit_covariance(x, np.sin(6 * x), covariance=gw.Gaussian())
    assert 0 < fit.nugget_floor == fit.covariance.nugget < 1e-6
    assert "floor" in str(fit)


@in_python
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_missing_value_is_named_with_its_row(predict, coords, y, bad):
    table = pd.DataFrame(coords, columns=["x", "y"])
    holed = np.where(np.arange(120) % 9 == 7, bad, y)
    for arguments, message in [
        ((table, pd.Series(holed, name="zinc"), table), "'zinc'.* first in row 7"),
        ((table.assign(y=holed), y, table), "Column 'y'.* first in row 7"),
        ((table, y, table.assign(x=holed)), "Column 'x'.* first in row 7"),
    ]:
        with pytest.raises(ValueError, match=message):
            predict(*arguments, FREE)


@everywhere
@pytest.mark.parametrize("covariance", [None, gw.Matern(), gw.Exponential(nugget=0.1)], ids=repr)
@pytest.mark.parametrize("level", [0, 7.3])
def test_a_constant_response_is_predicted(predict, coords, targets, covariance, level):
    mean, std = predict(coords, np.full(120, level), targets, covariance)
    assert_allclose(mean, level, atol=1e-9)
    assert (std < 0.4).all()


@pytest.mark.parametrize(
    "model",
    [gw.Kriging(coords=[0, 1]), gw.SpatialRegressor(), gw.SpatialRegressor(method="whiten")],
    ids=repr,
)
def test_constant_repeated_and_empty_features_change_little(model, coords, y, rng):
    X = np.column_stack([coords, rng.random(120)])
    blank = np.full((120, int(isinstance(model, gw.SpatialRegressor))), np.nan)
    wide = np.column_stack([X, X[:, 2], np.full(120, 0.1), blank])
    plain, padded = (model.fit(table[:100], y[:100]).predict(table[100:]) for table in (X, wide))
    assert np.std(padded - plain) < (1e-8 if isinstance(model, gw.Kriging) else 0.3)


@everywhere
@pytest.mark.parametrize("n", [2, 3, 20])
def test_few_collinear_sites_give_the_dense_answer(predict, y, covariance, targets, n):
    coords = np.linspace([0, 0], [1, 0.5], n)
    mean, std = predict(coords, y[:n], targets, covariance)
    if predict is not interfaces.regressor:  # whose learner may find a slope
        assert_allclose(mean, reference.krige(coords, y[:n], targets, covariance)[0])
    assert np.isfinite([mean, std, *predict(coords, y[:n], targets, None)]).all()


@everywhere
def test_one_row_is_predicted_everywhere_or_plainly_refused(predict, covariance, targets):
    with pytest.raises(ValueError, match="1 sample"):
        predict([[0, 0]], [4], targets, None)
    if "regressor" not in predict.__name__:  # whose intervals need held-out rows
        assert_allclose(predict([[0, 0]], [4], targets, covariance)[0], 4)


@everywhere
def test_no_targets_give_no_predictions(predict, coords, y):
    assert np.shape(predict(coords, y, coords[:0], FREE)) == (2, 0)


@everywhere
def test_white_noise_is_left_alone(predict, rng, targets):
    coords, y = rng.random((800, 2)), rng.normal(size=800)
    mean, std = predict(coords, y, targets, None)
    assert_allclose([mean - y.mean(), std - y.std()], 0, atol=0.03)
    assert "no spatial signal" in str(gw.fit_covariance(coords, y))


def test_a_short_range_is_found_in_tight_distant_clusters(rng):
    coords = 1e5 * rng.random((12, 2))[rng.integers(12, size=1_500)] + 10 * rng.random((1_500, 2))
    y = gw.simulate(coords, gw.Exponential(length_scale=1, variance=1, nugget=0.1), random_state=0)
    for found in (
        gw.fit_covariance(coords, y).covariance,
        gw.Kriging().fit(coords, y).covariance_,
        gw.SpatialRegressor(method="whiten").fit(coords, y).covariance_,
    ):
        assert found.length_scale == pytest.approx(1, rel=0.25)


def test_the_azimuth_is_clockwise_from_north(rng):
    covariance = gw.Exponential(length_scale=10, variance=1, nugget=0, anisotropy=(30, 0.2))
    lags = [[5, 8.66], [1.732, -1]]
    assert_allclose(gw.Whitener([[0, 0]], covariance).at(lags).weights[:, 0], np.exp(-1), rtol=1e-4)
    assert_allclose(
        gw.Kriging(covariance=covariance, mean=0).fit([[0, 0]], [1]).predict(lags),
        np.exp(-1),
        rtol=1e-4,
    )
    coords = 300 * rng.random((20_000, 2))
    y = gw.simulate(coords, covariance, random_state=0)
    for azimuth, lag in [(30, 10), (120, 2)]:
        found = gw.variogram(coords, y, bins=[0.9 * lag, 1.1 * lag], azimuth=azimuth, tolerance=3)
        assert found.semivariance == pytest.approx([1 - np.exp(-1)], rel=0.1)
