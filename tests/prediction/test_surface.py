"""The default neighbours above 1,000 rows, against kriging from all rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

import geowhiten as gw
import reference
from sites import KINDS, make_sites

ROWS = 1_200
ROUGH = gw.Exponential(length_scale=0.3, variance=1, nugget=0.1)


def unit_sites(kind, dimensions=2):
    if kind == "gappy":
        sites = make_sites("uniform", 3 * ROWS, dimensions)
        return sites[np.linalg.norm(sites - 0.45, axis=1) > 0.3][:ROWS]
    sites = make_sites(kind, 40 * ROWS if kind == "repeated" else ROWS, dimensions)[:ROWS]
    return sites / np.ptp(sites)


def assert_close_to(found, expected, share=0.05):
    """Means and deviations, by a root mean square share of the expected deviation."""
    for values, exact in zip(found, expected, strict=True):
        assert np.sqrt(np.mean(((values - exact) / expected[1]) ** 2)) < share


def dense_kriging(sites, y, targets, covariance, **more):
    mean, matrix = reference.krige(sites, y, targets, covariance, **more)
    return mean, np.sqrt(np.diag(matrix))


def largest_step(predict, start, end, output):
    """Follows the sharpest bends of a transect down to 1e-12 of its length."""
    along = np.linspace(0, 1, 20_001)[None]
    for stretches in 20, 1, 1, 1:
        values = predict(start + along.reshape(-1, 1) * (end - start))[output].reshape(along.shape)
        bends = np.abs(np.diff(values, 2)).argsort(axis=1)[:, -stretches:]
        ends = (np.take_along_axis(along, bends + shift, axis=1).ravel() for shift in (0, 2))
        along = np.linspace(*ends, 201, axis=1)
    return np.abs(np.diff(values)).max()


@pytest.mark.parametrize("kind", ["gridded", "clustered", "gappy", "collinear"])
@pytest.mark.parametrize("output", [0, 1], ids=["mean", "deviation"])
def test_a_transect_has_no_step(kind, output):
    sites, noisy = unit_sites(kind), ROUGH.replace(nugget=1)
    model = gw.Kriging(covariance=noisy).fit(sites, gw.simulate(sites, noisy, random_state=0))
    for start, end in np.array([[[-0.3, -0.1], [1.2, 1.3]], [[-0.2, 0.5], [1.2, 0.5]], sites[:2]]):
        assert largest_step(lambda X: model.predict(X, return_std=True), start, end, output) < 1e-6


def test_the_same_search_finds_the_steps_of_a_given_count():
    sites = unit_sites("gridded")
    y = gw.simulate(sites, ROUGH, random_state=0)
    model = gw.Kriging(covariance=ROUGH, n_neighbors=64).fit(sites, y)
    assert largest_step(lambda X: [model.predict(X)], np.zeros(2), np.array([1, 0.7]), 0) > 1e-4


def test_the_regressor_has_no_step():
    sites = unit_sites("gridded")
    model = gw.SpatialRegressor(Ridge(), coords=[0, 1], covariance=ROUGH, method="backfit")
    model.fit(sites, gw.simulate(sites, ROUGH, random_state=0))
    assert largest_step(lambda X: [model.predict(X)], np.zeros(2), np.array([1, 0.7]), 0) < 1e-6


@pytest.mark.parametrize("dimensions", [1, 2, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_the_surface_is_close_to_exact_kriging(rng, kind, dimensions):
    sites = unit_sites(kind, dimensions)
    covariance = ROUGH.replace(length_scale=0.05 if dimensions == 1 else 0.3, nugget=0.02)
    y, noise = gw.simulate(sites, covariance, random_state=0), rng.random(ROWS) ** 4 / 10
    targets = sites[:300] + rng.normal(scale=0.01, size=(300, dimensions))
    model = gw.Kriging(covariance=covariance).fit(sites, y, noise_variance=noise)
    expected = dense_kriging(sites, y, targets, covariance, noise=noise)
    assert_close_to(model.predict(targets, return_std=True), expected, 0.1)


@pytest.mark.parametrize(
    "covariance",
    [
        ROUGH.replace(anisotropy=(30, 0.2)),
        gw.Matern(smoothness=0.8, length_scale=0.2, variance=1, nugget=0.05),
        ROUGH + gw.Spherical(length_scale=0.05, variance=0.5),
    ],
)
@pytest.mark.filterwarnings("ignore::geowhiten.ExtrapolationWarning")
def test_gaps_edges_and_far_targets_are_close_to_exact_kriging(rng, covariance):
    sites = unit_sites("gappy")
    y = gw.simulate(sites, covariance, random_state=0)
    model = gw.Kriging(covariance=covariance).fit(sites + 5e6, y)
    for targets in rng.uniform(-0.1, 1.1, (400, 2)), rng.normal(scale=1e4, size=(9, 2)):
        expected = dense_kriging(sites, y, targets, covariance)
        assert_close_to(model.predict(targets + 5e6, return_std=True), expected)


@pytest.mark.parametrize("columns", [3, 16, 41])
@pytest.mark.filterwarnings("ignore::geowhiten.ExtrapolationWarning")
def test_a_trend_is_close_to_universal_kriging(rng, columns):
    X = rng.random((ROWS + 200, 2 + columns))
    X[ROWS:, 2:] *= 9  # where the trend's own uncertainty counts
    y = gw.simulate(X[:ROWS, :2], ROUGH, random_state=0) + X[:ROWS, 2:].sum(axis=1)
    model = gw.Kriging(coords=[0, 1], covariance=ROUGH).fit(X[:ROWS], y)
    design, target_design = np.split(np.column_stack([np.ones(len(X)), X[:, 2:]]), [ROWS])
    expected = dense_kriging(
        X[:ROWS, :2], y, X[ROWS:, :2], ROUGH, design=design, target_design=target_design
    )
    found = model.predict(X[ROWS:], return_std=True)
    assert_close_to(found, expected)
    assert_array_equal(model.predict(X[ROWS:]), found[0])


@pytest.mark.parametrize(("width", "length"), [(10, 300), (360, 5_000)])
def test_the_sphere_is_close_to_exact_kriging(rng, width, length):
    degrees = rng.uniform(-0.5, 0.5, (ROWS + 300, 2)) * [width, width / 2] + [178, 0]
    sites, covariance = reference.to_sphere(degrees), ROUGH.replace(length_scale=length)
    y = gw.simulate(sites[:ROWS], covariance, random_state=0)
    model = gw.Kriging(covariance=covariance, geographic=True).fit(degrees[:ROWS], y)
    expected = dense_kriging(sites[:ROWS], y, sites[ROWS:], covariance)
    assert_close_to(model.predict(degrees[ROWS:], return_std=True), expected)


@pytest.mark.parametrize("dimensions", [1, 2, 3, 4, 20])
@pytest.mark.parametrize("kind", ["uniform", "gridded", "clustered", "collinear"])
def test_without_a_nugget_the_data_are_reproduced(rng, kind, dimensions):
    sites, y = unit_sites(kind, dimensions), rng.normal(size=ROWS)
    model = gw.Kriging(covariance=ROUGH.replace(nugget=0)).fit(sites, y)
    mean, std = model.predict(sites, return_std=True)
    assert_allclose(mean, y, atol=1e-4)
    assert std.max() < 1e-6


def test_a_smooth_covariance_needs_no_nugget(rng):
    sites, targets = unit_sites("gridded"), rng.uniform(0.1, 0.9, (200, 2))
    smooth = gw.Gaussian(length_scale=0.12, variance=1, nugget=0)
    model = gw.Kriging(covariance=smooth).fit(sites, np.sin(5 * sites).sum(axis=1))
    assert_allclose(model.predict(targets), np.sin(5 * targets).sum(axis=1), atol=1e-4)


@pytest.mark.parametrize("distinct", [1, 3, 29, 96])
def test_few_distinct_sites_are_kriged_exactly(rng, distinct):
    sites, targets = rng.random((distinct, 2))[np.arange(ROWS) % distinct], rng.random((50, 2))
    y = rng.normal(size=ROWS)
    model = gw.Kriging(covariance=ROUGH, mean=0).fit(sites, y)
    nothing = {"design": np.ones((ROWS, 0)), "target_design": np.ones((50, 0))}
    expected = dense_kriging(sites, y, targets, ROUGH, **nothing)
    assert_allclose(model.predict(targets, return_std=True), expected, atol=1e-9)


def test_sites_at_every_scale_give_finite_predictions(rng):
    sites = rng.random((ROWS, 2)) * 10.0 ** rng.choice([-200, -14, 0, 30], (ROWS, 1))
    sites[:200] = 1 + np.spacing(1.0) * make_sites("gridded", 200)
    model = gw.Kriging(covariance=ROUGH).fit(sites, rng.normal(size=ROWS))
    assert np.isfinite(model.predict(np.vstack([sites, -sites]), return_std=True)).all()


@pytest.mark.parametrize("columns", [0, 20])
def test_a_prediction_depends_on_its_own_row_alone(rng, columns):
    X = np.column_stack([unit_sites("gappy"), rng.random((ROWS, columns))])
    model = gw.Kriging(coords=[0, 1], covariance=ROUGH, n_jobs=1).fit(X, rng.normal(size=ROWS))
    targets = np.pad(rng.uniform(-0.1, 1.1, (20_000, 2)), [(0, 0), (0, columns)])
    expected = np.array(model.predict(targets, return_std=True))
    model.set_params(n_jobs=3)
    for rows in rng.permutation(len(targets)), np.arange(0, len(targets), 211), [7]:
        # A product in the trend's design may round by the size of the batch.
        found = model.predict(targets[rows], return_std=True)
        assert_allclose(found, expected[:, rows], rtol=0, atol=1e-13 if columns else 0)


def test_the_gaps_of_modis_are_filled_well(data):
    table = pd.read_csv(data / "modis.csv.gz")
    test, y = table.pop("test") == 1, table.pop("temperature")
    errors = gw.Kriging().fit(table[~test], y[~test]).predict(table[test]) - y[test]
    assert np.sqrt(np.mean(errors**2)) < 1.31
