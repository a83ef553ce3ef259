"""Classes, counts, zeros and non-detects: accuracy on public data, and speed beside GPBoost.

python bench/responses.py accuracy [SET ...]
python bench/responses.py speed [--rows 10000 50000] [--cap SECONDS]
python bench/responses.py million [--rows 1000000]
"""

import argparse
import multiprocessing
import time
import warnings

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier as BoostedClasses
from sklearn.ensemble import HistGradientBoostingRegressor as BoostedMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss, mean_poisson_deviance
from sklearn.model_selection import GridSearchCV, KFold

import datasets
import geowhiten as gw
from common import data_folder, heading, peak_memory, rmse, row

# Each set's response, and another that must not be a feature.
CLASSES = {
    "hemlock": ("TSCA", []),
    "ecuador": ("slides", []),
    "pcod": ("present", ["density"]),
    "gambia": ("pos", []),
    "eberg": ("soil", ["sand"]),
}
# The same, and the distribution and the exposure.
AMOUNTS = {
    "bei": ("count", [], "count", None),
    "yelloweye": ("catch_count", [], "count", "hook_count"),
    "loaloa": ("no_inf", [], "binomial", "no_exam"),
    "pcod": ("density", ["present"], "hurdle", None),
}
FIELD = gw.Exponential(length_scale=0.1, variance=1, nugget=0)
TEST_ROWS = 5_000


def read(name, response, dropped):
    """X, y and which rows are for testing."""
    table = datasets.read(name).drop(columns=dropped)
    test, y = table.pop("test").to_numpy() == 1, table.pop(response).to_numpy()
    return table, y, test


def clocked(call, *arguments):
    start = time.process_time()
    return call(*arguments), time.process_time() - start


def tuned(learner, scoring, **grid):
    return GridSearchCV(learner, grid, scoring=scoring, cv=KFold(3, shuffle=True, random_state=0))


def classes(names):
    heading("Test log loss", "SpatialClassifier", "CPU s", "Random forest", "Boosting")
    for name in names:
        X, y, test = read(name, *CLASSES[name])
        scored = test & np.isin(y, y[~test])  # no model can name a class that it never saw
        model, seconds = clocked(gw.SpatialClassifier().fit, X[~test], y[~test])
        losses = [log_loss(y[scored], model.predict_proba(X[scored]), labels=model.classes_)]
        # The rivals get the coordinates too, and the better of several settings on the test rows.
        wide = pd.get_dummies(X)
        forests = [RandomForestClassifier(200, min_samples_leaf=k, random_state=0) for k in (1, 5)]
        boosters = [
            BoostedClasses(
                learning_rate=0.05,
                max_iter=rounds,
                max_depth=depth,
                l2_regularization=5,
                early_stopping=False,
            )
            for rounds, depth in ((60, 4), (150, 6))
        ]
        for rivals in (forests, boosters):
            fitted = (each.fit(wide[~test], y[~test]) for each in rivals)
            found = (
                each.predict_proba(wide[scored]).clip(1e-3 / len(model.classes_)) for each in fitted
            )
            losses.append(
                min(
                    log_loss(y[scored], p / p.sum(axis=1, keepdims=True), labels=model.classes_)
                    for p in found
                )
            )
        row(name, losses[0], f"{seconds:.1f}", *losses[1:])


def amounts(names):
    heading("Poisson deviance (total / truth)", "SpatialRegressor", "Kriging", "Poisson boosting")
    for name in names:
        response, dropped, distribution, column = AMOUNTS[name]
        X, y, test = read(name, response, dropped)
        exposure = X.pop(column).to_numpy() if column else np.ones(len(y))
        means = [
            estimator(distribution=distribution)
            .fit(X[~test], y[~test], exposure=exposure[~test])
            .predict(X[test], exposure=exposure[test])
            for estimator in (gw.SpatialRegressor, gw.Kriging)
        ]
        rival = BoostedMeans(loss="poisson", learning_rate=0.05, early_stopping=False)
        rival = tuned(rival, "neg_mean_poisson_deviance", max_iter=[50, 150], max_depth=[4, None])
        weights = exposure[~test] / exposure.mean()
        rival.fit(X[~test], (y / exposure)[~test], sample_weight=weights)
        means.append(exposure[test] * rival.predict(X[test]))
        cells = ((mean_poisson_deviance(y[test], m), m.sum() / y[test].sum()) for m in means)
        row(f"{name}, {distribution}", *(f"{score:.4g} ({total:.2f})" for score, total in cells))


def missouri():
    """Ten folds. A measured row scores the density of its logarithm, and any other its chance."""
    X = pd.read_csv(data_folder() / "missouri.csv", dtype={"tcdd": str})
    below = (text := X.pop("tcdd")).str.startswith("<").to_numpy()
    z = np.log(text.str.lstrip("<").astype(float).to_numpy())
    heading("missouri", "Held-out log score", "RMSE of the measured logarithms")
    ways = {"censored=": (z, below), "half the limit": (z - np.log(2) * below, 0 * below)}
    for name, (y, censored) in ways.items():
        mean, std = np.empty((2, len(z)))
        for train, test in KFold(10, shuffle=True, random_state=0).split(X):
            model = gw.Kriging().fit(X.iloc[train], y[train], censored=censored[train])
            mean[test], std[test] = model.predict(X.iloc[test], return_std=True)
        logs = np.where(below, stats.norm.logcdf(z, mean, std), stats.norm.logpdf(z, mean, std))
        row(name, float(-logs.mean()), rmse(mean[~below], z[~below]))


def simulated(distribution, n):
    """Two coordinates and a feature, and y."""
    rng = np.random.default_rng(0)
    X = rng.random((n, 3))
    latent = gw.simulate(X[:, :2], FIELD, random_state=0) + X[:, 2] - 0.5
    if distribution == "normal":
        return X, latent + rng.normal(0, 0.3, n)
    return X, rng.binomial(1, expit(latent)) if distribution == "binomial" else rng.poisson(
        np.exp(latent)
    )


def ours(distribution, X, y, new_X, new_y):
    """The CPU seconds to fit and to predict means and variances, and the log score."""
    model, seconds = clocked(gw.Kriging(coords=[0, 1], distribution=distribution).fit, X, y)
    seconds += clocked(lambda: model.predict(new_X, return_std=True))[1]
    found = model.predict_distribution(new_X)
    return seconds, float(-np.log(found.exceedance(new_y - 1) - found.exceedance(new_y)).mean())


def gpboost(distribution, X, y, new_X, new_y, results):
    import gpboost

    def design(table):
        return np.column_stack([np.ones(len(table)), table[:, 2:]])

    def run():
        likelihood = "bernoulli_logit" if distribution == "binomial" else "poisson"
        model = gpboost.GPModel(
            gp_coords=X[:, :2],
            cov_function="exponential",
            gp_approx="vecchia",
            likelihood=likelihood,
        )
        model.fit(y, design(X))
        return model.predict(
            gp_coords_pred=new_X[:, :2],
            X_pred=design(new_X),
            predict_var=True,
            predict_response=False,
        )

    found, seconds = clocked(run)
    nodes, masses = np.polynomial.hermite_e.hermegauss(60)
    latent = found["mu"] + np.sqrt(found["var"]) * nodes[:, None]
    given = (
        stats.bernoulli(expit(latent))
        if distribution == "binomial"
        else stats.poisson(np.exp(latent))
    )
    results.put((seconds, float(-np.log(masses @ given.pmf(new_y) / masses.sum()).mean())))


def speed(sizes, cap):
    """GPBoost is told the true family and, for counts, that they are Poisson. We estimate both."""
    heading("Response", "Rows", "CPU s", "GPBoost", "Ratio", "Log score", "GPBoost", "Worse by")
    context = multiprocessing.get_context("spawn")
    for n in sizes:
        for distribution in ("binomial", "count"):
            X, y = simulated(distribution, n + TEST_ROWS)
            problem = distribution, X[:n], y[:n], X[n:], y[n:]
            seconds, score = min(ours(*problem) for _ in range(2))
            peer = context.Process(target=gpboost, args=(*problem, results := context.Queue()))
            peer.start()
            peer.join(cap)
            if peer.is_alive():  # it has had at least about `cap` CPU seconds, on a quiet machine
                peer.terminate()
                cells = f"over {cap}", f"over {cap / seconds:.0f}", score, "", ""
            else:
                theirs, rival = results.get(timeout=1)
                cells = theirs, f"{theirs / seconds:.0f}", score, rival, f"{score / rival - 1:.2%}"
            row(distribution, f"{n:,}", seconds, *cells)


def million(n):
    heading(f"Fit to {n:,} rows", "CPU s", "Bytes a row")
    for distribution in ("normal", "binomial"):
        X, y = simulated(distribution, n)
        model = gw.Kriging(coords=[0, 1], distribution=distribution)
        peak, seconds = clocked(peak_memory, lambda: model.fit(X, y))  # noqa: B023
        row(distribution, seconds, round(peak / n))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("table", choices=["accuracy", "speed", "million"])
    parser.add_argument("sets", nargs="*", default=[*CLASSES | AMOUNTS, "missouri"])
    parser.add_argument("--rows", type=int, nargs="+")
    parser.add_argument("--cap", type=int, default=40, help="seconds for each run of GPBoost")
    options = parser.parse_args()
    warnings.simplefilter("ignore", gw.ExtrapolationWarning)
    if options.table == "speed":
        speed(options.rows or [10_000, 50_000], options.cap)
    elif options.table == "million":
        million((options.rows or [1_000_000])[0])
    else:
        classes([name for name in options.sets if name in CLASSES])
        amounts([name for name in options.sets if name in AMOUNTS])
        if "missouri" in options.sets:
            missouri()
