"""Uncertainty that varies over the map, and the questions that are read from it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import geowhiten as gw
from fields import ROUGH, covered, survey


def roughness(X):
    return np.where(X.x < 0.5, 1, 5)


@pytest.fixture(scope="module", params=[gw.Kriging, gw.SpatialRegressor])
def hills(request):
    """A model of a plain beside hills that are five times as rough, with new rows."""
    X, z, new, truth = survey(2_000, ROUGH.replace(length_scale=0.03), targets=2_000)
    return request.param().fit(X, z * roughness(X)), new, truth * roughness(new)


def test_intervals_cover_on_the_plain_and_in_the_hills_alike(hills):
    model, new, truth = hills
    hits = covered(model, new, truth, level=0.9)
    assert_allclose([hits[new.x < 0.45].mean(), hits[new.x > 0.55].mean()], 0.9, atol=0.04)


def test_quantiles_exceedance_intervals_and_samples_agree(hills):
    model, new = hills[0], hills[1][:40]
    quantiles = model.predict_quantiles(new, [0.05, 0.95])
    assert_allclose(quantiles, model.predict_interval(new, level=0.9))
    assert_allclose(model.predict_exceedance(new, quantiles[:, 1]), 0.05, atol=1e-6)
    draws = model.sample(new, 1_500, random_state=0)
    assert_allclose(draws.std(axis=1), model.predict(new, return_std=True)[1], rtol=0.15)
    assert np.mean(draws > quantiles[:, 1:]) == pytest.approx(0.05, abs=0.01)


def test_leave_one_out_has_the_local_deviation():
    X, z, _, _ = survey(2_000, ROUGH.replace(length_scale=0.03))
    mean, std = gw.Kriging().fit(X, z * roughness(X)).loo()
    errors = (z * roughness(X) - mean) / std
    assert_allclose([errors[X.x < 0.45].std(), errors[X.x > 0.55].std()], 1, atol=0.15)


def test_a_constant_variance_stays_constant():
    X, y, new, _ = survey(2_000)
    best = gw.Kriging(covariance=ROUGH).fit(X, y).predict(new, return_std=True)[1]
    assert_allclose(gw.Kriging().fit(X, y).predict(new, return_std=True)[1], best, rtol=0.1)


@pytest.mark.parametrize("make", [gw.Kriging, gw.SpatialRegressor])
def test_another_reading_at_a_revisited_site_has_the_spread_of_its_repeats(make, rng):
    X, z, _, _ = survey(120)
    rows = np.arange(120).repeat(30)
    model = make().fit(X.iloc[rows], z[rows] + rng.normal(0, 0.2, len(rows)))
    assert_allclose(model.predict(X, return_std=True)[1], 0.2, rtol=0.06)


def test_a_transformed_kriging_equals_the_log_normal_formula():
    X, z, new, _ = survey(100)
    mean, std = gw.Kriging(covariance=ROUGH).fit(X, z).predict(new, return_std=True)
    model = gw.Kriging(covariance=ROUGH, response_transform="log").fit(X, np.exp(z))
    assert_allclose(model.predict(new), np.exp(mean + std**2 / 2), rtol=1e-6)
    assert_allclose(model.predict_quantiles(new, [0.5])[:, 0], np.exp(mean))
