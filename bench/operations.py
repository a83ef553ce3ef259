"""The operations that matrix.py times, each with its fastest peer."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import gpboost
import gstools
import numpy as np
import pandas as pd
import xarray
from esda import Moran
from libpysal.weights import KNN
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

import geowhiten as gw
from common import make_sites, run_command
from estimators import Study

xarray.Dataset({"a": ("x", [0.0])}, {"x": [0]})  # so that predict_grid is not charged its imports


class Peer(NamedTuple):
    name: str
    call: Callable
    check: Callable  # of our result and the peer's
    reuses: bool = False  # whether its first call builds what later ones reuse, as ours do


class Case:
    """Peers run on plain two-dimensional sites, up to the size at which they take seconds."""

    def __init__(self, n, layout, neighbors, folder):
        rng = np.random.default_rng()
        self.n, self.neighbors, self.folder = n, neighbors, folder
        self.planar = layout not in ("geographic", "space-time")
        self.coords, self.covariance = make_sites(layout, n, rng)
        self.new = make_sites(layout.replace("gridded", "uniform"), n, rng)[0]
        self.features, self.field = rng.random((n, 10)), gw.simulate(self.coords, self.covariance)
        self.y = self.field + self.features.sum(axis=1)
        self.names = (
            ["lon", "lat"] if layout == "geographic" else ["x", "y", "day"][: self.coords.shape[1]]
        )
        self.table = pd.DataFrame(
            np.hstack([self.coords, self.features]), columns=self.names + list("abcdefghij")
        )
        self.template = gw.Exponential(
            anisotropy=layout == "space-time", geographic=layout == "geographic"
        )

    def operations(self, only):
        """Yields the name, the call and a Peer or None of each whose name holds `only`."""
        for group in (self.arrays, self.fits, self.estimators, self.diagnostics):
            yield from (operation for operation in group() if only in operation[0])
        study = Study(self)
        yield from study.operations(only)
        for commands in self.commands(), study.commands():
            if any(only in f"geowhiten {name}" for name in commands):
                for name, arguments in commands.items():
                    yield f"geowhiten {name}", functools.partial(run_command, *arguments), None

    def peer(self, most, *fields, reuses=False):
        return Peer(*fields, reuses) if self.planar and self.n <= most else None

    def vecchia(self):
        model = gpboost.GPModel(
            gp_coords=self.coords,
            cov_function="exponential",
            gp_approx="vecchia",
            num_neighbors=self.neighbors,
        )
        model.set_prediction_data(num_neighbors_pred=self.neighbors)
        return model

    def same_likelihood(self, ours, negated):
        assert_allclose(ours / self.n, -negated / self.n, atol=0.02)

    def arrays(self):
        def build(coords=self.coords):
            return gw.Whitener(coords, self.covariance, n_neighbors=self.neighbors)

        whitener = build()
        parameters = np.array([0.1, 1, 0.1])
        model = functools.cache(self.vecchia)
        sites = whitener.at(self.new)
        matrix = functools.cache(whitener.to_sparse)
        path = self.folder / "w.gw"
        peer = self.peer(
            50_000,
            "GPBoost",
            lambda: self.vecchia().neg_log_likelihood(parameters, self.field),
            self.same_likelihood,
        )
        yield "Whitener and log_likelihood", lambda: build().log_likelihood(self.field), peer
        peer = self.peer(
            50_000,
            "GPBoost",
            lambda: model().neg_log_likelihood(parameters, self.field),
            self.same_likelihood,
            reuses=True,
        )
        yield (
            "with_covariance and log_likelihood",
            lambda: whitener.with_covariance(self.covariance).log_likelihood(self.field),
            peer,
        )
        yield "Whitener, DataFrames", lambda: build(self.table[self.names]).whiten(self.table), None
        peer = Peer(
            "SciPy",
            lambda: matrix() @ self.features,
            functools.partial(assert_allclose, atol=1e-9),
            reuses=True,
        )
        yield "whiten", lambda: whitener.whiten(self.features), peer
        yield "recorrelate", lambda: whitener.recorrelate(self.features), None
        yield "to_sparse", whitener.to_sparse, None
        yield "at", lambda: whitener.at(self.new), None
        yield (
            "at: whiten and recorrelate",
            lambda: sites.recorrelate(sites.whiten(self.features, self.features), self.features),
            None,
        )
        yield "simulate", lambda: gw.simulate(self.coords, self.covariance), None
        yield "save and load", lambda: gw.save(whitener, path) or gw.load(path), None

    def fits(self):
        def fit(covariance):
            options = {"n_neighbors": self.neighbors, "geographic": self.template.geographic}
            return gw.fit_covariance(
                self.coords, self.y, self.features, covariance=covariance, **options
            ).log_likelihood

        def theirs():
            return (
                self.vecchia()
                .fit(self.y, np.column_stack([np.ones(self.n), self.features]))
                .get_current_neg_log_likelihood()
            )

        yield (
            "fit_covariance",
            lambda: fit(self.template),
            self.peer(5_000, "GPBoost", theirs, self.same_likelihood),
        )
        yield "fit_covariance, automatic", lambda: fit(None), None

    def estimators(self):
        def kriging(covariance, **options):
            return gw.Kriging(covariance=covariance, n_neighbors=self.neighbors, **options)

        def check(ours, theirs):
            assert_allclose([ours[0], ours[1] ** 2], [theirs["mu"], theirs["var"]], atol=1e-5)

        model = kriging(self.covariance, mean=0).fit(self.coords, self.field)
        vecchia = functools.cache(self.vecchia)
        given = {
            "y": self.field,
            "gp_coords_pred": self.new,
            "cov_pars": np.array([0.1, 1, 0.1]),
            "predict_var": True,
        }
        yield (
            "Kriging.fit, DataFrame",
            lambda: kriging(self.template, coords=self.names).fit(self.table, self.y),
            None,
        )
        yield (
            "Kriging.predict",
            lambda: model.predict(self.new, return_std=True),
            self.peer(50_000, "GPBoost", lambda: vecchia().predict(**given), check, reuses=True),
        )
        yield "Kriging.predict_interval", lambda: model.predict_interval(self.new), None
        yield "Kriging.loo", model.loo, None
        yield "Kriging.sample", lambda: model.sample(self.new), None
        if len(self.names) == 2:
            yield (
                "Kriging.predict_grid",
                lambda: model.predict_grid(np.ptp(self.coords, axis=0) / self.n**0.5),
                None,
            )
        for method in ("whiten", "auto")[: 1 + (self.n < 1_000_000)]:
            options = {"covariance": self.template, "method": method, "n_neighbors": self.neighbors}
            regressor = gw.SpatialRegressor(LinearRegression(), coords=self.names, **options)
            yield (
                f"SpatialRegressor {method}, fit and predict",
                lambda it=regressor: it.fit(self.table, self.y).predict(self.table),
                None,
            )

    def diagnostics(self):
        where, edges = self.table[self.names], np.linspace(0, 0.3001, 16) if self.planar else 15

        def same_variogram(ours, theirs):
            assert_allclose(ours.semivariance, theirs[1][theirs[1] > 0])

        def same_moran(ours, theirs):
            assert_allclose(ours.statistic, theirs.I, atol=0.05)  # grids have ties

        yield (
            "variogram",
            lambda: gw.variogram(where, self.field, bins=edges),
            self.peer(
                5_000,
                "GSTools",
                lambda: gstools.vario_estimate(self.coords.T, self.field, edges),
                same_variogram,
            ),
        )
        yield (
            "morans_i",
            lambda: gw.morans_i(where, self.field),
            self.peer(
                50_000,
                "esda",
                lambda: Moran(self.field, KNN.from_array(self.coords, k=8), permutations=0),
                same_moran,
            ),
        )
        yield "BlockKFold", lambda: list(gw.BlockKFold().split(self.table)), None

    def commands(self):
        """The arguments of each run of the command line. Each needs the files of those before."""
        table, model, white, out = (
            self.folder / name for name in ("t.parquet", "m.gw", "white.parquet", "out.parquet")
        )
        self.table.assign(z=self.y).to_parquet(table)
        training = [
            table,
            "--target",
            "z",
            "--coords",
            ",".join(self.names),
            "--neighbors",
            self.neighbors,
        ]
        commands = {
            "fit": [*training, "--learner", "kriging", "--covariance", self.template, "-o", model],
            "predict": [model, table, "-o", out],
            "whiten": [*training, "--covariance", self.covariance, "-o", white],
            "recorrelate": [
                white,
                "--column",
                "z",
                "--recipe",
                white.with_suffix(".recipe.json"),
                "-o",
                out,
            ],
        }
        if self.n <= 5_000:
            commands["validate"] = [*training, "--learner", "linear"]
        return {name: [name, *arguments] for name, arguments in commands.items()}
