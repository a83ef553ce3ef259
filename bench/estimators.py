"""For matrix.py: every question to every kind of model, through each interface."""

import functools
import itertools
import logging

import dask.dataframe as dd
import distributed
import geopandas
import numpy as np
import rasterio
import shapely
from scipy.special import expit

import geowhiten as gw

LEARNERS_UP_TO = 50_000  # rows; boosting a million takes minutes, nearly all of it LightGBM's
BANDS = list("abc")
CRS = {True: "EPSG:4326", False: "EPSG:3857"}  # by whether the sites are geographic


class Study:
    """A case's sites with responses of every kind, covariate rasters, a mask and four areas."""

    def __init__(self, case):
        rng, self.case = np.random.default_rng(), case
        self.table = case.table[case.names + BANDS]
        self.new = self.table.assign(**dict(zip(case.names, case.new.T, strict=True)))
        signal = case.field + self.table[BANDS].sum(axis=1).to_numpy() - 1.5
        present = rng.random(case.n) < expit(signal)
        self.signal, self.classes = signal, np.digitize(signal + rng.logistic(size=case.n), [-1, 1])
        self.outcomes = {
            "binomial": present.astype(float),
            "count": rng.poisson(np.exp(signal)),
            "hurdle": present * np.exp(signal),
        }
        self.crs = CRS[case.names[0] == "lon"]
        self.at = dict.fromkeys(case.names[2:], 180)
        low, high = case.coords[:, :2].min(axis=0), case.coords[:, :2].max(axis=0)
        self.rasters = case.folder / "covariates.tif"
        self.write_rasters(rng, low, high, side=max(int(case.n**0.5), 100))
        self.mask = geopandas.GeoSeries(
            [shapely.MultiPoint(rng.uniform(low, high, (20, 2))).convex_hull], crs=self.crs
        )
        easts, norths = (
            itertools.pairwise(edges) for edges in np.linspace(low, (3 * low + high) / 4, 3).T
        )
        boxes = [shapely.box(w, s, e, n) for (w, e), (s, n) in itertools.product(easts, norths)]
        self.areas = geopandas.GeoDataFrame(geometry=boxes, crs=self.crs)

    def write_rasters(self, rng, low, high, side):
        transform = rasterio.transform.from_bounds(*low, *high, side, side)
        shape = side, side, len(BANDS)
        with rasterio.open(self.rasters, "w", "GTiff", *shape, self.crs, transform, "float32") as f:
            f.write(rng.random(shape[::-1], np.float32))
            f.descriptions = BANDS

    def fits(self):
        """How to fit each kind of model."""
        table, names = self.table, self.case.names
        kriging = functools.partial(gw.Kriging, coords=names)
        regressor = functools.partial(gw.SpatialRegressor, coords=names)
        limit = np.quantile(self.signal, 0.3)
        fits = {
            "given Kriging": lambda: kriging(covariance=self.case.covariance).fit(
                table, self.signal
            ),
            "automatic Kriging": lambda: kriging().fit(table, self.signal),
            "log Kriging": lambda: kriging(response_transform="log").fit(
                table, np.exp(self.signal)
            ),
            "censored Kriging": lambda: kriging().fit(
                table, self.signal.clip(limit), censored=self.signal < limit
            ),
        }
        for name, y in self.outcomes.items():
            fits[f"{name} Kriging"] = lambda name=name, y=y: kriging(distribution=name).fit(
                table, y
            )
        if self.case.n <= LEARNERS_UP_TO:
            fits |= {
                "default SpatialRegressor": lambda: regressor().fit(table, self.signal),
                "count SpatialRegressor": lambda: regressor(distribution="count").fit(
                    table, self.outcomes["count"]
                ),
                "SpatialClassifier": lambda: gw.SpatialClassifier(coords=names).fit(
                    table, self.classes
                ),
            }
        return fits

    def questions(self, kind):
        """What is asked of a fitted model."""
        new, path, layers = (
            self.new,
            self.case.folder / "map.tif",
            {"features": self.rasters, "at": self.at},
        )
        one, lazy = new[:1], dd.from_pandas(new, npartitions=4)
        questions = {
            "predict": lambda model: model.predict(new),
            "predict one row": lambda model: model.predict(one),
            "predict on Dask": lambda model: gw.dask.predict(model, lazy).compute(),
            "map from rasters": lambda model: model.predict_grid(**layers),
            "masked map to a file": lambda model: model.plan_grid(mask=self.mask, **layers).write(
                path
            ),
            "save and load": lambda model: (
                gw.save(model, path.with_suffix(".gw")) or gw.load(path.with_suffix(".gw"))
            ),
        }
        if kind == "SpatialClassifier":
            return questions | {"predict_proba": lambda model: model.predict_proba(new)}
        return questions | {
            "deviations": lambda model: model.predict(new, return_std=True),
            "quantiles": lambda model: model.predict_quantiles(new, [0.05, 0.5, 0.95]),
            "exceedance": lambda model: model.predict_exceedance(new, 1),
            "components": lambda model: model.predict_components(new),
            "10 samples": lambda model: model.sample(new, 10),
            "4 areas": lambda model: model.predict_areas(self.areas, **layers),
        }

    def of_models(self, only):
        for kind, fit in self.fits().items():
            latest = []
            if only in f"{kind}: fit":
                yield f"{kind}: fit", lambda fit=fit, kept=latest: kept.append(fit()), None
            for name, ask in self.questions(kind).items():
                if only in f"{kind}: {name}":
                    latest = latest[-1:] or [fit()]
                    yield f"{kind}: {name}", functools.partial(ask, latest[0]), None

    def of_interfaces(self):
        """The same work as "given Kriging" does on a DataFrame, and the rest of geowhiten.dask."""
        case, (east, north) = self.case, self.case.names[:2]
        places = geopandas.points_from_xy(self.table[east], self.table[north], crs=self.crs)
        points = geopandas.GeoDataFrame(self.table[BANDS], geometry=places)
        yield "sample_rasters", lambda: gw.sample_rasters(points[["geometry"]], self.rasters), None

        def krige(X, coords):
            model = gw.Kriging(coords=coords, covariance=case.covariance)
            return model.fit(X, self.signal).predict(X)

        tables = {
            "array": (self.table.to_numpy(), list(range(len(case.names)))),
            "DataFrame": (self.table, case.names),
        } | ({} if self.at else {"GeoDataFrame": (points, "auto")})
        for name, arguments in tables.items():
            yield f"Kriging, fit and predict, {name}", functools.partial(krige, *arguments), None

        lazy = dd.from_pandas(self.table.assign(z=self.signal), npartitions=4)
        given = {"coords": case.names, "columns": ["z"], "covariance": case.covariance}
        yield "whiten on Dask", lambda: gw.dask.whiten(lazy, **given).compute(), None
        yield (
            "fit_covariance on Dask",
            lambda: gw.dask.fit_covariance(
                lazy, coords=case.names, y="z", features=BANDS, covariance=case.template
            ),
            None,
        )

    def commands(self):
        """The arguments of each run of the command line. Each needs the files of those before."""
        folder, names = self.case.folder, self.case.names
        table, areas, model = folder / "s.parquet", folder / "areas.gpkg", folder / "s.gw"
        self.table[names].assign(z=self.signal).to_parquet(table)
        self.areas.to_file(areas)
        rasters = ["--rasters", self.rasters]
        layers = [*rasters, *(f"--at={name}={value}" for name, value in self.at.items())]
        training = [table, "--target", "z", "--coords", ",".join(names), "--crs", self.crs]
        return {
            "fit --rasters": ["fit", *training, *rasters, "--learner", "kriging", "-o", model],
            "predict --quantiles": [
                "predict",
                model,
                table,
                *rasters,
                "--quantiles",
                "0.1,0.9",
                "-o",
                folder / "q.parquet",
            ],
            "predict a map": ["predict", model, *layers, "--mask", areas, "-o", folder / "m.tif"],
            "predict --areas": [
                "predict",
                model,
                *layers,
                "--areas",
                areas,
                "-o",
                folder / "a.csv",
            ],
        }

    def operations(self, only):
        # In this process, so that its memory is counted.
        local = {
            "processes": False,
            "protocol": "tcp://",
            "host": "127.0.0.1",
            "silence_logs": logging.ERROR,
        }
        with distributed.Client(**local, n_workers=1, dashboard_address=None):
            yield from self.of_models(only)
            yield from (each for each in self.of_interfaces() if only in each[0])
