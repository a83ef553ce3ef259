"""Expectation propagation against a dense twin, brute force and simulated truths."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import cdist
from scipy.special import expit

import geowhiten as gw

LENGTH, VARIANCE, MEAN = 0.3, 1.5, 0.2
COVARIANCE = gw.Exponential(length_scale=LENGTH, variance=VARIANCE, nugget=0)
LIMIT, NOISE = 0.4, 0.3


def kernel(a, b):
    return VARIANCE * np.exp(-cdist(a, b) / LENGTH)


def fitted(kind, n, n_neighbors="auto", repeats=1):
    """A model, its sites, and row i's density at some latent values."""
    rng = np.random.default_rng(4)
    sites = rng.random((n // repeats, 2)).repeat(repeats, axis=0)
    values, vectors = np.linalg.eigh(kernel(sites, sites))
    latent = MEAN + vectors @ (values.clip(0) ** 0.5 * rng.normal(size=n))
    trials = rng.integers(1, 5, n)
    model = gw.Kriging(covariance=COVARIANCE, mean=MEAN, n_neighbors=n_neighbors)
    if kind == "censored":
        y = latent + rng.normal(0, NOISE**0.5, n)
        model.fit(sites, y.clip(LIMIT), np.full(n, NOISE), censored=y < LIMIT)
    else:
        y = (
            rng.binomial(trials, expit(latent))
            if kind == "binomial"
            else rng.poisson(trials * np.exp(latent))
        )
        model.set_params(distribution=kind).fit(sites, y, exposure=trials)

    def density(i, f):
        if kind == "binomial":
            return stats.binom.pmf(y[i], trials[i], expit(f))
        if kind == "count":
            size = 1 / model.fit_.dispersion
            return stats.nbinom.pmf(y[i], size, size / (size + trials[i] * np.exp(f)))
        noisy = stats.norm(f, NOISE**0.5)
        return noisy.cdf(LIMIT) if y[i] < LIMIT else noisy.pdf(y[i])

    return model, sites, density


def latent_moments(model, targets):
    """The field's mean and variance, from the quantiles of the expected value."""
    link = {"binomial": stats.logistic.ppf, "count": np.log, "normal": np.asarray}
    ends = model.predict_quantiles(targets, stats.norm.cdf([0, 1]), latent=True)
    middle, upper = link[model.distribution](ends).T
    return middle, (upper - middle) ** 2


def dense_propagation(sites, density, targets):
    """One row at a time, as in Rasmussen and Williams, section 3.6, with sums over a grid."""
    n, prior = len(sites), kernel(sites, sites)
    scores = np.linspace(-9, 9, 1_501)
    masses = stats.norm.pdf(scores) * (scores[1] - scores[0])
    precision, pull, terms = np.full(n, 1e-9), np.zeros(n), np.zeros(n)
    for _, i in itertools.product(range(8), range(n)):
        posterior = prior - prior @ np.linalg.solve(prior + np.diag(1 / precision), prior)
        variance = 1 / (1 / posterior[i, i] - precision[i])
        mean = variance * (posterior[i] @ pull / posterior[i, i] - pull[i])
        latent = mean + variance**0.5 * scores
        tilted = masses * density(i, MEAN + latent)
        centre = tilted @ latent / tilted.sum()
        spread = tilted @ (latent - centre) ** 2 / tilted.sum()
        precision[i], pull[i] = 1 / spread - 1 / variance, centre / spread - mean / variance
        own = stats.norm.logpdf(pull[i] / precision[i], mean, (variance + 1 / precision[i]) ** 0.5)
        terms[i] = np.log(tilted.sum()) - own
    joint, cross = prior + np.diag(1 / precision), kernel(sites, targets)
    weights = np.linalg.solve(joint, cross)
    evidence = stats.multivariate_normal(cov=joint).logpdf(pull / precision) + terms.sum()
    return MEAN + (pull / precision) @ weights, VARIANCE - (weights * cross).sum(axis=0), evidence


@pytest.mark.parametrize(("n_neighbors", "repeats"), [("auto", 1), (39, 1), ("auto", 4)])
@pytest.mark.parametrize("kind", ["binomial", "count", "censored"])
def test_moments_and_evidence_are_those_of_a_dense_implementation(kind, n_neighbors, repeats):
    model, sites, density = fitted(kind, 40, n_neighbors, repeats)
    targets = np.vstack([sites[:3], np.random.default_rng(0).random((5, 2))])
    mean, variance, evidence = dense_propagation(sites, density, targets)
    tolerance = 2e-3 if n_neighbors == "auto" else 1e-2  # only exact fits sweep to the end
    assert_allclose(latent_moments(model, targets), [mean, variance], atol=tolerance)
    assert model.log_likelihood() == pytest.approx(evidence, abs=5e-3)


@pytest.mark.parametrize("kind", ["binomial", "count", "censored"])
def test_moments_and_evidence_are_close_to_brute_force_on_three_rows(kind):
    model, sites, density = fitted(kind, 3)
    axis = np.linspace(-7, 7, 71)
    grid = np.stack(np.meshgrid(axis, axis, axis), axis=-1).reshape(-1, 3)
    masses = stats.multivariate_normal(cov=kernel(sites, sites)).pdf(grid) * 0.2**3
    masses *= np.prod([density(i, MEAN + grid[:, i]) for i in range(3)], axis=0)
    mean = masses @ grid / masses.sum()
    variance = masses @ (grid - mean) ** 2 / masses.sum()
    assert_allclose(latent_moments(model, sites), [MEAN + mean, variance], atol=0.01)
    assert model.log_likelihood() == pytest.approx(np.log(masses.sum()), abs=0.01)


def estimates(distribution, variance, level, n, seeds):
    """Geometric means of the variance and the length; and the same from the fields, seen whole."""
    truth, found = gw.Exponential(length_scale=0.08, variance=variance, nugget=0), []
    family = gw.Exponential(anisotropy=False, nugget=0)
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        sites = rng.random((n, 2))
        latent = level + gw.simulate(sites, truth, random_state=seed + 100)
        y = (
            rng.poisson(np.exp(latent))
            if distribution == "count"
            else rng.random(n) < expit(latent)
        )
        model = gw.Kriging(distribution=distribution, covariance=family).fit(sites, y)
        seen = gw.fit_covariance(sites[:1_500], latent[:1_500], covariance=family)
        found.append([[c.variance, c.length_scale] for c in (model.covariance_, seen.covariance)])
    return np.exp(np.log(found).mean(axis=0))


@pytest.mark.parametrize(
    ("distribution", "variance", "n"),
    [("binomial", 1, 3_000), ("binomial", 6, 3_000), ("count", 1, 1_500)],
)
def test_the_variance_and_the_length_are_those_of_the_hidden_fields(distribution, variance, n):
    assert_allclose(*estimates(distribution, variance, 0, n, seeds=6), rtol=0.2)


def test_two_percent_of_positives_give_the_variance_and_the_length_roughly():
    """The variance is known to fall short here, by about a quarter."""
    assert_allclose(estimates("binomial", 1, -4.4, 20_000, seeds=10)[0], [1, 0.08], rtol=0.3)


@pytest.mark.parametrize("estimator", [gw.Kriging, gw.SpatialRegressor])
def test_censoring_most_of_a_log_normal_field_beats_half_the_limit(estimator):
    rng = np.random.default_rng(0)
    sites = rng.random((1_500, 2))
    truth = gw.simulate(
        sites, gw.Exponential(length_scale=0.2, variance=2, nugget=0.1), random_state=1
    )
    X, y, limit = sites[:400], np.exp(truth[:400]), np.exp(np.quantile(truth[:400], 0.6))
    models = [
        estimator(response_transform="log").fit(X, y.clip(limit), censored=y < limit),
        estimator(response_transform="log").fit(X, np.where(y < limit, limit / 2, y)),
    ]
    medians = [np.log(model.predict_quantiles(sites[400:], [0.5])[:, 0]) for model in models]
    censored, halved = (np.mean((median - truth[400:]) ** 2) for median in medians)
    assert censored < 0.9 * halved


def test_limits_from_above_mirror_those_from_below(coords, y):
    limits = np.random.default_rng(0).normal(size=len(y))
    values, beyond = np.maximum(y, limits), y < limits
    below = gw.Kriging().fit(coords, values, censored=beyond).predict(coords + 0.01)
    above = gw.Kriging().fit(coords, -values, censored=beyond.astype(int)).predict(coords + 0.01)
    assert_allclose(above, -below, atol=1e-6)


def test_counts_that_level_off_keep_their_total():
    """The field owes its variance to empty stretches; a log-normal mean would overshoot."""
    rng = np.random.default_rng(0)
    sites = rng.random((3_000, 2))
    field = gw.simulate(
        sites, gw.Exponential(length_scale=0.1, variance=12, nugget=0), random_state=1
    )
    y = rng.poisson(50 * expit(field - 2))
    model = gw.Kriging(distribution="count").fit(sites[:500], y[:500])
    assert model.predict(sites[500:]).sum() == pytest.approx(y[500:].sum(), rel=0.1)
    draws = model.sample(sites[500:600], 500, random_state=0)
    assert draws.mean() == pytest.approx(model.predict(sites[500:600]).mean(), rel=0.05)


@pytest.mark.parametrize("estimator", [gw.Kriging, gw.SpatialRegressor])
def test_censored_amounts_that_level_off_keep_their_total(estimator):
    """As above: the logarithms owe their variance to the low values."""
    sites = np.random.default_rng(0).random((3_000, 2))
    field = gw.simulate(
        sites, gw.Exponential(length_scale=0.1, variance=12, nugget=0), random_state=1
    )
    y = 50 * expit(field - 2)
    training = {"X": sites[:300], "y": y[:300].clip(2), "censored": y[:300] < 2}
    model = estimator(response_transform="log").fit(**training)
    assert model.predict(sites[300:]).sum() == pytest.approx(y[300:].sum(), rel=0.1)

    given = gw.Kriging(covariance=model.covariance_, response_transform="log").fit(**training)
    middle, upper = np.log(given.predict_quantiles(sites[300:], stats.norm.cdf([0, 1]))).T
    textbook = np.exp(middle + (upper - middle) ** 2 / 2)
    assert_allclose(given.predict(sites[300:]), textbook, rtol=1e-6)
    assert textbook.sum() > 1.3 * y[300:].sum()
