"""Kriging as a scikit-learn estimator."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from .._covariance.base import Covariance, as_covariance, as_template
from .._geometry.coordinates import Coords, find_coords, read_sites
from .._geometry.space import Geographic, decide_geographic
from .._inference.fit import Estimate, Observations, estimate
from .._inputs import frames, limits
from .._inputs.checks import (
    Reals,
    Table,
    as_count,
    as_level,
    as_neighbor_count,
    as_noise,
    as_number,
)
from .._inputs.seeds import RandomState, as_generator, as_seed
from .._inputs.threads import count_threads
from .._prediction.field import Field
from .._prediction.maps import predict_on_grid

if TYPE_CHECKING:
    from xarray import Dataset

EXACT_UP_TO = 1_000  # rows, under n_neighbors="auto"
FIT_NEIGHBORS = 30
PREDICTION_NEIGHBORS = 64


class Kriging(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Ordinary, universal and simple kriging, with the covariance fitted by maximum likelihood.

    Parameters
    ----------
    coords : "auto" or list of column names or positions
        The coordinates among the columns of X; all other columns form a linear trend. "auto" takes
        the usual names (lon/lat, easting/northing, x/y), or all columns of a plain array.
    covariance : Covariance, optional
        What it gives stays fixed. By default the family is chosen from the data too.
    n_neighbors : "auto", int or None
        A count kriges from that many nearest sites, and None from all rows. "auto" is exact up to
        1,000 rows; above that it fits with 30 neighbours and predicts from 16 in each quadrant.
    mean : float, optional
        The known mean, for simple kriging.
    reml : bool
        Maximise the restricted likelihood.
    random_state : int
        Picks the subsample on which the search starts.
    geographic, n_jobs
        As for `Whitener`.

    Attributes
    ----------
    coords_ : list
        The coordinates' names, or their positions in a plain array.
    covariance_ : Covariance
    intercept_ : float
    coef_ : ndarray
        The trend's coefficient for each column that is not a coordinate.
    fit_ : CovarianceFit
        Standard errors and notes; print it.

    Examples
    --------
    >>> import geowhiten as gw
    >>> covariance = gw.Exponential(length_scale=2, variance=1, nugget=0)
    >>> model = gw.Kriging(covariance=covariance).fit([[0, 0], [2, 0]], [1, 3])
    >>> mean, std = model.predict([[1, 0]], return_std=True)
    >>> mean.round(2).tolist(), std.round(2).tolist()
    ([2.0], [0.69])
    """

    def __init__(
        self,
        *,
        coords: Coords = "auto",
        covariance: Covariance | None = None,
        n_neighbors: Literal["auto"] | int | None = "auto",
        mean: float | None = None,
        reml: bool = False,
        random_state: RandomState = 0,
        geographic: Geographic = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.coords = coords
        self.covariance = covariance
        self.n_neighbors = n_neighbors
        self.mean = mean
        self.reml = reml
        self.random_state = random_state
        self.geographic = geographic
        self.n_jobs = n_jobs

    def fit(self, X: Table, y: Table, noise_variance: Table = None) -> Self:
        """Fit to X (n, columns) and y (n,), with each row's known error variance if given."""
        self.__dict__.pop("_field", None)
        table = frames.check_table(self, X, reset=True)
        n = len(table)
        balanced = self.n_neighbors == "auto" and n > EXACT_UP_TO
        if self.n_neighbors in (None, "auto"):
            n_neighbors = PREDICTION_NEIGHBORS if balanced else None
        else:
            n_neighbors = as_neighbor_count(self.n_neighbors)
        if n_neighbors is None and n > limits.EXACT_ROWS:
            raise ValueError(
                f"Exact kriging of {n:,} rows is past the limit of {limits.EXACT_ROWS:,}; "
                'use n_neighbors="auto".'
            )
        self._positions = find_coords(self.coords, table, unnamed=None)
        template, recorded = as_template(self.covariance)
        space, sites = read_sites(table, self._positions, self.geographic, recorded)
        features = frames.numbers(table, self._others)
        names = list(map(str, frames.labels(table, self._others)))
        mean = None if self.mean is None else as_number(self.mean, "mean")
        if mean is not None and self._others:
            raise ValueError(
                f"A known mean leaves no room for a trend in {names}; "
                "drop those columns, or leave mean=None."
            )
        response, noise = frames.check_response(y, n), as_noise(noise_variance, n)
        data = Observations(space, sites, response, features, noise, mean)
        found = self._estimate(data, template, n_neighbors, balanced, names)

        self.coords_ = frames.labels(table, self._positions)
        self.fit_ = found.result
        self._coords = frames.numbers(table, self._positions)
        self._field = Field(data, found.result.covariance, found.trend, n_neighbors, balanced)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_field")

    @property
    def covariance_(self) -> Covariance:
        return self.fit_.covariance

    @property
    def intercept_(self) -> float:
        return self.fit_.intercept

    @property
    def coef_(self) -> Reals:
        return self.fit_.coef

    def predict(self, X: Table, *, return_std: bool = False, latent: bool = False) -> Any:
        """The mean (t,), and with `return_std` the standard deviation too.

        That is of a new observation, or with `latent` of the field without its nugget.
        """
        return self._predict(*self._targets(X), return_std, latent)

    def predict_interval(self, X: Table, *, level: float = 0.95, latent: bool = False) -> Reals:
        """(t, 2) The lower and upper ends of the central interval with this probability."""
        return np.column_stack(self._summarize(X, level, latent)[2:])

    def predict_grid(
        self,
        resolution: float | Sequence[float],
        *,
        bounds: Sequence[float] | None = None,
        max_distance: float | None = None,
        crs: object = None,
    ) -> Dataset:
        """A north-up map with the variables "mean" and "std", at the centres of its cells.

        Parameters
        ----------
        resolution : float or (float, float)
            The cells' width and height, in the units of the coordinates.
        bounds : (west, south, east, north), optional
            The outer edges; by default those of the data. Cells start at the north-west corner.
        max_distance : float, optional
            Cells farther than this from every row are NaN. Kilometres for longitude and latitude.
        crs : str, optional
            Recorded in the attribute "crs".
        """
        check_is_fitted(self)
        if self._others:
            raise ValueError("A grid has no values for the trend's columns; use predict instead.")
        space = self._field.data.space

        def predict(coords: Reals) -> Any:
            return self._predict(space.embed(coords), coords[:, :0], True, False)

        threads = count_threads(self.n_jobs)
        return predict_on_grid(
            predict, space, self._coords, resolution, bounds, max_distance, crs, threads
        )

    def loo(self) -> tuple[Reals, Reals]:
        """The mean and standard deviation of each training row given the others, in closed form."""
        check_is_fitted(self)
        mean, variance = self._field.leave_one_out(count_threads(self.n_jobs))
        return mean, np.sqrt(variance)

    def sample(
        self,
        X: Table,
        n_samples: int = 1,
        *,
        latent: bool = False,
        random_state: RandomState = None,
    ) -> Reals:
        """(t, n_samples) Conditional simulations, each jointly correlated across the rows of X."""
        targets, features = self._targets(X)
        count, generator = as_count(n_samples, "n_samples"), as_generator(random_state)
        rows = len(targets) + len(self._coords)
        as_count(count * rows, f"n_samples times the {rows:,} rows and targets", limit=limits.DRAWS)
        draws = self._field.errors(targets, features, count, generator, count_threads(self.n_jobs))
        if not latent:
            draws += generator.normal(scale=self._field.kernel.nugget**0.5, size=draws.shape)
        draws += self._predict(targets, features, False, False)[:, None]
        return draws

    def log_likelihood(self, covariance: Covariance | None = None) -> float:
        """Of the training data at the best trend, under the fitted covariance or another."""
        check_is_fitted(self)
        if covariance is None:
            return self.fit_.log_likelihood
        return self._with_covariance(covariance).fit_.log_likelihood

    def _summarize(self, X: Table, level: float, latent: bool = False) -> list[Reals]:
        """The mean, the standard deviation and both ends of the interval, from one pass."""
        width = NormalDist().inv_cdf(0.5 + as_level(level) / 2)
        mean, std = self.predict(X, return_std=True, latent=latent)
        return [mean, std, mean - width * std, mean + width * std]

    def _with_covariance(self, covariance: Covariance) -> Kriging:
        """A model of the same data under another complete covariance."""
        field, other = self._field, as_covariance(covariance)
        decide_geographic(field.data.space.geographic, other.geographic, None)
        other.kernel(field.data.space)  # refuses unknowns
        found = self._estimate(field.data, other, field.n_neighbors, field.balanced)
        twin = copy.copy(self)
        twin.fit_ = found.result
        twin._field = Field(field.data, other, found.trend, field.n_neighbors, field.balanced)
        return twin

    def _estimate(
        self,
        data: Observations,
        template: Covariance | None,
        n_neighbors: int | None,
        balanced: bool,
        names: list[str] | None = None,
    ) -> Estimate:
        return estimate(
            data,
            template,
            n_neighbors=FIT_NEIGHBORS if balanced or n_neighbors is None else n_neighbors,
            exact=n_neighbors is None,
            threads=count_threads(self.n_jobs),
            seed=as_seed(self.random_state),
            reml=self.reml,
            feature_names=names,
        )

    @property
    def _others(self) -> list[int]:
        return [i for i in range(self.n_features_in_) if i not in self._positions]

    def _targets(self, X: Table) -> tuple[Reals, Reals]:
        if not hasattr(self, "_field"):
            check_is_fitted(self)
        table = frames.check_table(self, X, reset=False)
        sites = self._field.data.space.embed(frames.numbers(table, self._positions))
        return sites, frames.numbers(table, self._others)

    def _predict(self, targets: Reals, features: Reals, return_std: bool, latent: bool) -> Any:
        field = self._field
        mean, variance = field.predict(targets, features, return_std, count_threads(self.n_jobs))
        return (mean, np.sqrt(variance - latent * field.kernel.nugget)) if return_std else mean
