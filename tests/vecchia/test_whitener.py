import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import solve_triangular

import geowhiten as gw
import reference

GIVEN = {"length_scale": 0.2, "variance": 2.0, "nugget": 0.3}
COVARIANCES = [
    gw.Exponential(**GIVEN),
    gw.Gaussian(**GIVEN),
    gw.Spherical(**GIVEN),
    gw.Matern(smoothness=1.5, **GIVEN),
    gw.Matern(smoothness=2.5, anisotropy=(30, 0.4), **GIVEN),
    gw.Matern(smoothness=0.8, **GIVEN),
    gw.PoweredExponential(power=1.4, **GIVEN),
    gw.Exponential(**GIVEN) + gw.Matern(smoothness=3, length_scale=0.5, variance=1),
]


@pytest.mark.parametrize("covariance", COVARIANCES, ids=repr)
def test_conditioning_on_all_earlier_sites_is_exact(coords, y, covariance):
    whitener = gw.Whitener(coords, covariance, n_neighbors=len(y) - 1)
    order = whitener.order
    matrix = reference.covariance_matrix(coords[order], covariance)
    expected = solve_triangular(np.linalg.cholesky(matrix / matrix[0, 0]), y[order], lower=True)
    assert_allclose(whitener.whiten(y)[order], expected, rtol=0, atol=1e-10)
    assert_allclose(
        whitener.log_likelihood(y), reference.log_likelihood(coords, y, covariance), rtol=1e-10
    )


@pytest.mark.parametrize("n_neighbors", range(1, 10))
@pytest.mark.parametrize("dimensions", [1, 2, 3, 7])
def test_weights_solve_each_neighborhood(rng, covariance, dimensions, n_neighbors):
    coords = rng.random((37, dimensions))
    whitener = gw.Whitener(coords, covariance, n_neighbors=n_neighbors)
    matrix = reference.covariance_matrix(coords, covariance) / 2.3
    rows = zip(whitener.neighbors, whitener.weights, whitener.conditional_variance, strict=True)
    for row, (padded, weights, variance) in enumerate(rows):
        near = padded[padded >= 0]
        expected = np.linalg.solve(matrix[np.ix_(near, near)], matrix[near, row])
        assert_allclose(weights, np.pad(expected, (0, n_neighbors - len(near))), atol=1e-12)
        assert variance == pytest.approx(1 - expected @ matrix[near, row], abs=1e-12)


def test_a_length_scale_per_axis_is_exact(rng):
    coords, y = rng.random((60, 3)) * [1, 1, 100], rng.normal(size=60)
    covariance = gw.Exponential(length_scale=(0.2, 0.4, 30), variance=1, nugget=0.1)
    assert gw.Whitener(coords, covariance, n_neighbors=59).log_likelihood(y) == pytest.approx(
        reference.log_likelihood(coords, y, covariance), rel=1e-10
    )


@pytest.mark.parametrize("columns", [(), (0,), (1,), (3,), (11,), (25,), (101,)])
def test_whitening_equals_the_sparse_product_and_is_undone(rng, coords, covariance, columns):
    values = rng.normal(size=(len(coords), *columns))
    whitener = gw.Whitener(coords, covariance)
    white = whitener.whiten(values)
    assert_allclose(white, whitener.to_sparse() @ values, atol=1e-12)
    assert_allclose(whitener.recorrelate(white), values, atol=1e-12)


@pytest.mark.parametrize("n_neighbors", [1, 20])
def test_threads_share_recorrelation_without_changing_it(rng, covariance, n_neighbors):
    coords = np.vstack([rng.random((15_000, 2)), rng.random((50, 2)).repeat(100, axis=0)])
    z, options = rng.normal(size=(len(coords), 4)), {"n_neighbors": n_neighbors}
    alone, shared = (gw.Whitener(coords, covariance, **options, n_jobs=jobs) for jobs in (1, 5))
    assert_array_equal(shared.recorrelate(z), alone.recorrelate(z))
    assert_allclose(alone.to_sparse() @ shared.recorrelate(z), z, atol=1e-9)


def test_a_column_does_not_depend_on_the_columns_beside_it(rng, coords, covariance):
    values, whitener = rng.normal(size=(len(coords), 77)), gw.Whitener(coords, covariance)
    assert_array_equal(whitener.whiten(values).T, [whitener.whiten(column) for column in values.T])


def test_a_pure_nugget_gives_the_identity(coords, y):
    whitener = gw.Whitener(coords, gw.Exponential(length_scale=1, variance=0, nugget=4))
    assert_array_equal(whitener.whiten(y), y)


def test_out_may_be_strided_or_the_input_itself(coords, y, covariance):
    whitener = gw.Whitener(coords, covariance)
    expected = whitener.whiten(y)
    for out in (np.empty(len(y)), np.empty(2 * len(y))[::2], y):
        assert whitener.whiten(y, out=out) is out
        assert_array_equal(out, expected)


def test_another_covariance_keeps_the_neighbors(coords, y, covariance):
    whitener = gw.Whitener(coords, covariance)
    before = whitener.at(coords[:5]).weights
    other = whitener.with_covariance(COVARIANCES[3])
    fresh = gw.Whitener(coords, COVARIANCES[3])
    assert_array_equal(other.whiten(y), fresh.whiten(y))
    assert_array_equal(other.at(coords[:5]).weights, fresh.at(coords[:5]).weights)
    assert_array_equal(whitener.with_covariance(COVARIANCES[4]).neighbors, whitener.neighbors)
    assert_array_equal(whitener.at(coords[:5]).weights, before)


def test_new_sites_give_simple_kriging_with_repeated_rows_pooled(rng, covariance):
    coords = rng.random((25, 2))[rng.integers(25, size=70)]
    y, targets = rng.normal(size=70), rng.random((9, 2))
    new = gw.Whitener(coords, covariance).at(targets)
    mean, spread = reference.krige(
        coords, y, targets, covariance, np.empty((70, 0)), np.empty((9, 0))
    )
    assert_allclose(new.recorrelate(np.zeros(9), y), mean, atol=1e-10)
    assert_allclose(new.to_sparse() @ y, mean, atol=1e-10)
    assert_allclose(new.conditional_variance * 2.3, np.diag(spread), atol=1e-10)
    values = rng.normal(size=9)
    assert_allclose(new.recorrelate(new.whiten(values, y), y), values, atol=1e-12)


def test_longitude_and_latitude_give_chordal_kilometres(rng):
    degrees, y = rng.uniform([-180, -90], [180, 90], (50, 2)), rng.normal(size=50)
    covariance = gw.Exponential(length_scale=3000, variance=1, nugget=0.1)
    expected = reference.log_likelihood(reference.to_sphere(degrees), y, covariance)
    named = pd.DataFrame({"Latitude": degrees[:, 1], "LON": degrees[:, 0]})
    for whitener in (
        gw.Whitener(degrees, covariance, n_neighbors=49, geographic=True),
        gw.Whitener(degrees, covariance.replace(geographic=True), n_neighbors=49),
        gw.Whitener(named, covariance, n_neighbors=49),
    ):
        assert whitener.log_likelihood(y) == pytest.approx(expected, rel=1e-10)
    assert_array_equal(whitener.at(named[["LON", "Latitude"]]).weights, whitener.at(named).weights)


def test_a_geographic_azimuth_holds_at_the_centroid():
    covariance = gw.Exponential(length_scale=10, variance=1, nugget=0, anisotropy=(30, 0.2))
    whitener = gw.Whitener([[20.0, 60.0]], covariance, geographic=True)
    kilometre = np.array([2, 1]) * 180 / np.pi / reference.EARTH_RADIUS
    targets = [20, 60] + kilometre * [[5, 8.6603], [1.7321, -1]]
    assert_allclose(whitener.at(targets).weights[:, 0], np.exp(-1), rtol=2e-3)


def test_kilometres_are_never_read_as_degrees(coords, covariance):
    named = pd.DataFrame(coords, columns=["lon", "lat"])
    with pytest.raises(ValueError, match="fitted on a plane"):
        gw.Whitener(named, covariance.replace(geographic=False))
    with pytest.raises(ValueError, match="fitted on the sphere"):
        gw.Whitener(coords, covariance.replace(geographic=True), geographic=False)
    with pytest.raises(ValueError, match="fitted on the sphere"):
        gw.Whitener(coords, covariance).with_covariance(covariance.replace(geographic=True))


def test_bad_input_is_named(coords, y, covariance):
    whitener = gw.Whitener(coords, covariance)
    holed = np.column_stack([y, np.where(np.arange(120) == 7, np.nan, y)])
    for call, message in [
        (lambda: gw.Whitener(coords, gw.Matern(variance=1)), "smoothness, length_scale, nugget"),
        (lambda: gw.Whitener(np.zeros((5, 21)), covariance), "limit of 20"),
        (lambda: gw.Whitener(coords[:0], covariance), "no rows"),
        (lambda: gw.Whitener(coords, covariance, n_neighbors=0), "n_neighbors"),
        (lambda: gw.Whitener(coords, covariance, n_jobs=0), "n_jobs"),
        (lambda: gw.Whitener(np.zeros((5, 4)), COVARIANCES[2]), "at most 3 dimensions"),
        (lambda: gw.Whitener(coords, gw.Gaussian(length_scale=9, variance=1, nugget=0)), "nugget"),
        (lambda: whitener.whiten(y[1:]), r"shape \(120,\)"),
        (lambda: whitener.whiten(holed), "Column 1 of values .* row 7"),
        (lambda: whitener.whiten(np.ma.masked_invalid(holed)), "Column 1 of values .* row 7"),
        (lambda: whitener.recorrelate(holed), "Column 1 of z .* row 7"),
        (lambda: whitener.whiten(y, out=np.empty(120, "f4")), "float64"),
        (lambda: whitener.at(np.zeros((1, 3))), "3 coordinates"),
        (lambda: whitener.at(coords).whiten(y, holed), "same columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("n", [900, 3000])
def test_simulated_fields_are_white_under_the_dense_factor(rng, n):
    coords = rng.random((n, 2))
    field = gw.simulate(coords, COVARIANCES[4], random_state=0)
    factor = np.linalg.cholesky(reference.covariance_matrix(coords, COVARIANCES[4]))
    white = solve_triangular(factor, field, lower=True)
    assert white.var() == pytest.approx(1, abs=3 * (2 / n) ** 0.5)
    assert abs(gw.morans_i(coords, white).statistic) < 0.05
