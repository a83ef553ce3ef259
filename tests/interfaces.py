"""One prediction through each interface: (coords, y, targets, covariance) -> (mean, std).

With a complete covariance and as many neighbours as rows, each mean is that of ordinary kriging.
"""

import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

import geowhiten as gw
from geowhiten.cli import run
from geowhiten.cli.covariance_text import exact_text


def whitener(coords, y, targets, covariance, n_neighbors=30, **options):
    options["n_neighbors"] = n_neighbors
    fit = gw.fit_covariance(coords, y, covariance=covariance, **options)
    sites = gw.Whitener(coords, fit.covariance, **options).at(targets)
    variance = sites.conditional_variance * (fit.covariance.variance + fit.covariance.nugget)
    kriged = sites.recorrelate(np.zeros(len(targets)), np.asarray(y, float) - fit.intercept)
    return fit.intercept + kriged, np.sqrt(variance)


def kriging(coords, y, targets, covariance, **options):
    return (
        gw.Kriging(covariance=covariance, **options)
        .fit(coords, y)
        .predict(targets, return_std=True)
    )


def local_kriging(coords, y, targets, covariance, n_neighbors=30, **options):
    return kriging(coords, y, targets, covariance, n_neighbors=n_neighbors, **options)


def regressor(coords, y, targets, covariance, method="auto", **options):
    model = gw.SpatialRegressor(
        LinearRegression(fit_intercept=False), covariance=covariance, method=method, **options
    )
    return model.fit(coords, y).predict(targets, return_std=True)


def whitening_regressor(*arguments, **options):
    return regressor(*arguments, method="whiten", **options)


def command_line(coords, y, targets, covariance, geographic=False, n_neighbors=None):
    options = ["--geographic"] * geographic + ["--neighbors", str(n_neighbors)] * bool(n_neighbors)
    options += ["--covariance", exact_text(covariance)] if covariance else []
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()) as said:
        train, new, model, out = (
            str(Path(folder, name)) for name in ("t.csv", "n.csv", "m.gw", "o.parquet")
        )
        pd.DataFrame(coords, columns=["x", "y"]).assign(z=y).to_csv(train, index=False)
        pd.DataFrame(targets, columns=["x", "y"]).to_csv(new, index=False)
        fit = ["fit", train, "--target", "z", "--learner", "kriging", "-o", model, *options]
        if run(fit) or run(["predict", model, new, "-o", out]):
            raise ValueError(said.getvalue())
        return tuple(pd.read_parquet(out)[["prediction", "std"]].to_numpy().T)


LIBRARY = [whitener, kriging, local_kriging, regressor, whitening_regressor]
ALL = [*LIBRARY, command_line]
