import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.dummy import DummyClassifier

import geowhiten as gw
import reference
from geowhiten import plot


@pytest.fixture
def model(coords, y, covariance):
    return gw.Kriging(covariance=covariance).fit(coords, y)


def test_samples_are_mapped_east_and_north_with_true_shapes(coords, y):
    table, given = pd.DataFrame({"lat": 59.5 + coords[:, 1], "lon": coords[:, 0]}), pyplot.gca()
    axes = plot.samples(table, y, ax=given)
    assert axes is given
    assert_allclose(axes.collections[0].get_offsets(), table[["lon", "lat"]])
    assert (axes.get_xlabel(), axes.get_aspect()) == ("lon (degrees)", pytest.approx(2, rel=0.01))
    assert plot.samples(coords, y, kind="3d").name == "3d"
    with pytest.raises(ValueError, match="projection='3d'"):
        plot.samples(coords, y, kind="3d", ax=given)


def test_curves_follow_the_covariance(coords, y, covariance):
    distance, value = (
        plot.correlation([covariance, gw.Gaussian(length_scale=1)]).lines[0].get_data()
    )
    assert_allclose(value, np.exp(-distance / 0.25))
    across = gw.variogram(coords, y, azimuth=90)
    distance, value = (
        plot.variogram(across, covariance.replace(anisotropy=(0, 0.5))).lines[1].get_data()
    )
    assert_allclose(value, 2.3 - 2 * np.exp(-distance / 0.125))


@pytest.mark.parametrize("kind", ["map", "contour", "surface"])
def test_predictions_are_drawn_under_their_samples(model, kind):
    grid = model.predict_grid(0.1, max_distance=0.1)
    axes = plot.prediction(grid, "variance", kind=kind, model=model)
    axes.figure.canvas.draw()
    assert len(axes.collections[-1].get_offsets()) == 120
    if kind == "map":
        assert_allclose(axes.collections[0].get_array().filled(np.nan), grid["std"] ** 2)


def test_model_diagnostics_show_the_models_numbers(model, coords, y, covariance):
    assert plot.likelihood_surface(model).lines[0].get_data() == ([0.25], [0.3])
    other = gw.Kriging(covariance=covariance.replace(nugget=1)).fit(coords, y)
    errors = plot.loo_error(model, "nugget", [0.3, 1]).lines[0].get_ydata()
    assert errors[1] == pytest.approx(np.sqrt(np.mean((other.loo()[0] - y) ** 2)))
    assert np.std(plot.loo_calibration(model).lines[1].get_ydata()) == pytest.approx(1, abs=0.2)


def test_whitening_is_seen_to_remove_the_correlation(rng, covariance):
    coords = rng.random((2_000, 2))
    y = 100 + np.linalg.cholesky(reference.covariance_matrix(coords, covariance)) @ rng.normal(
        size=2_000
    )
    before, after = (line.get_ydata() for line in plot.whitening(coords, y, covariance).lines[:2])
    assert before[0] > 0.6
    assert_allclose(after, 0, atol=0.07)


def test_a_time_is_drawn_in_its_own_unit(rng):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.repeat(np.arange(60), 20), "D")
    x, y = np.tile(1e5 * rng.random((2, 20)), 60)
    coords = pd.DataFrame({"date": days, "x": x, "y": y})
    covariance = gw.Exponential(length_scale=(3e4, 3e4, 4), variance=1, nugget=0)
    ordered = np.column_stack([x, y, np.repeat(np.arange(60), 20)])
    z = gw.simulate(ordered, covariance, random_state=0)
    axes = plot.variogram(gw.variogram(coords, z, along="date"), covariance)
    lag, value = axes.lines[1].get_data()
    assert axes.get_xlabel() == "lag in date (days)"
    assert_allclose(value, 1 - np.exp(-lag / 4))
    before, after = plot.whitening(coords, z, covariance, along="date").lines[:2]
    assert before.get_ydata()[0] == pytest.approx(np.exp(-1 / 4), abs=0.07)
    assert_allclose(after.get_ydata(), 0, atol=0.1)
    assert_allclose(plot.samples(coords, z).collections[0].get_offsets(), coords[["x", "y"]])


def test_classes_are_named_beside_their_colours(coords):
    axes = plot.samples(coords, np.where(coords[:, 0] > 0.5, "$wet", "dry"))
    dots = axes.collections[0]
    assert [label.get_text() for label in dots.colorbar.ax.get_yticklabels()] == ["$wet", "dry"]
    assert_allclose(dots.get_array(), coords[:, 0] <= 0.5)


def test_reliability_equals_scikit_learns_curve(rng):
    chances = rng.random(2_000)
    happened = rng.random(2_000) < chances**2
    shares, means = calibration_curve(happened, chances, n_bins=10, strategy="quantile")
    axes = plot.reliability(happened, chances)
    assert_allclose(axes.lines[1].get_data(), [means, shares])
    wilson = binomtest(round(200 * shares[0]), 200).proportion_ci(method="wilson")
    assert_allclose(axes.collections[0].get_segments()[0][:, 1], wilson, atol=1e-12)
    with pytest.raises(ValueError, match="one shape"):
        plot.reliability(happened, np.column_stack([1 - chances, chances]))


@pytest.mark.parametrize("response", ["count", "hurdle", "censored"])
def test_other_responses_are_drawn_on_their_own_scale(coords, y, covariance, response):
    amounts, censored = np.floor(np.exp((y - y.mean()) / 2)), response == "censored"
    model = gw.Kriging(covariance=covariance, distribution="normal" if censored else response)
    model.fit(coords, amounts, censored=amounts == 0 if censored else None)
    grid = model.predict_grid(0.25)
    assert_allclose(plot.prediction(grid, model=model).collections[0].get_array(), grid["mean"])
    error = plot.loo_error(model, "nugget", [0.3]).lines[0].get_ydata()
    assert_allclose(error, np.sqrt(np.mean((model.loo()[0] - amounts) ** 2)), rtol=0.02)
    assert np.isfinite(plot.loo_calibration(model).lines[1].get_ydata()).all()


def test_a_classifiers_map_shows_classes_or_probabilities(coords, y):
    model = gw.SpatialClassifier(DummyClassifier()).fit(coords, np.where(y > y.mean(), "hi", "lo"))
    grid = model.predict_grid(0.25)
    classes = plot.prediction(grid, model=model).collections[0]
    assert [label.get_text() for label in classes.colorbar.ax.get_yticklabels()] == ["hi", "lo"]
    chances = plot.prediction(grid, "probability").collections[0].get_array()
    assert_allclose(chances, grid["probability"].sel(label="lo"))
    assert_allclose(classes.get_array(), chances > 0.5)
