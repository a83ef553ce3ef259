"""Kriging as a scikit-learn estimator."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Literal, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._covariance.base import Covariance, as_covariance, as_template
from .._geometry.coordinates import Coords
from .._geometry.space import Geographic, decide_geographic
from .._inference.fit import Estimate, estimate
from .._inference.observations import Observations
from .._inputs import limits
from .._inputs.checks import (
    Reals,
    Table,
    as_count,
    as_neighbor_count,
    as_noise,
    as_number,
    require_finite,
)
from .._inputs.estimators import check_response
from .._inputs.seeds import RandomState, as_generator, as_seed
from .._prediction.areas import BlockKriging
from .._prediction.calibration import Calibration, Continuous
from .._prediction.errors import ErrorShape
from .._prediction.field import Field
from .._prediction.pooled import field_of
from .._responses.transforms import Transform, TransformName
from .base import NumericModel
from .layout import Inputs, Layout
from .reading import read_training

EXACT_UP_TO = 1_000  # rows, under n_neighbors="auto"
FIT_NEIGHBORS = 30
PREDICTION_NEIGHBORS = 64


class Kriging(NumericModel):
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
    response_transform : {"log", "log1p", "sqrt", "yeo-johnson"}, optional
        Krige the response on this scale. Predictions are still means on its own scale.
    random_state : int
        Picks the subsample on which the search starts.
    geographic, n_jobs
        As for `Whitener`.

    Attributes
    ----------
    covariance_ : Covariance
    intercept_ : float
    coef_ : ndarray
        The trend's coefficient for each number or date that is not a coordinate, and for each
        class but the commonest. `fit_.feature_names` names them.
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
        response_transform: TransformName = None,
        random_state: RandomState = 0,
        geographic: Geographic = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.coords = coords
        self.covariance = covariance
        self.n_neighbors = n_neighbors
        self.mean = mean
        self.reml = reml
        self.response_transform = response_transform
        self.random_state = random_state
        self.geographic = geographic
        self.n_jobs = n_jobs

    def fit(self, X: Table, y: Table, noise_variance: Table = None) -> Self:
        """Fit to X (n, columns) and y (n,), with each row's known error variance if given."""
        table, template = self._begin_fit(X), as_template(self.covariance)[0]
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
        response = check_response(y, n)
        transform = Transform.of(self.response_transform, response)
        z, noise = (
            transform.forward(response),
            transform.noise(response, as_noise(noise_variance, n)),
        )
        layout, inputs = read_training(
            table, z, self.coords, self.geographic, template, beside_learner=False
        )
        _require_trend(layout, inputs)
        mean = None if self.mean is None else as_number(self.mean, "mean")
        if mean is not None and layout.features:
            raise ValueError(
                f"A known mean leaves no room for a trend in {layout.trend_names()}; "
                "drop those columns, or leave mean=None."
            )
        data = Observations(layout.space, inputs.sites, z, inputs.trend, noise, mean)
        found = self._estimate(data, template, n_neighbors, balanced, layout.trend_names())
        self.fit_, self._field = found.result, field_of(found, n_neighbors, balanced)
        self._calibration = Calibration.textbook(transform)
        self._end_fit(layout, inputs, response, self.fit_.notes())
        return self

    @property
    def covariance_(self) -> Covariance:
        return self.fit_.covariance

    @property
    def intercept_(self) -> float:
        return self.fit_.intercept

    @property
    def coef_(self) -> Reals:
        return self.fit_.coef

    def _block_kriging(self) -> BlockKriging | None:
        field, calibration = self._field, self._calibration
        normal = np.array_equal(calibration.errors.nodes, ErrorShape.normal().nodes)
        textbook = normal and not calibration.transform.name
        return BlockKriging(field, self._threads) if textbook and type(field) is Field else None

    def loo(self) -> tuple[Reals, Reals]:
        """The mean and standard deviation of each training row given the others, in closed form."""
        check_is_fitted(self)
        mean, variance = self._field.leave_one_out(self._threads)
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
        inputs = self._read(X)
        count, generator = as_count(n_samples, "n_samples"), as_generator(random_state)
        rows = len(inputs.sites) + len(self.training_coords_)
        as_count(count * rows, f"n_samples times the {rows:,} rows and targets", limit=limits.DRAWS)
        errors = self._field.errors(
            inputs.sites, inputs.trend, count, generator, self._threads, latent
        )
        found = self._distribution(inputs, spread=True, latent=latent)
        return found.from_scores(errors / found.scale.clip(1e-150)[:, None])

    def log_likelihood(self, covariance: Covariance | None = None) -> float:
        """Of the training data at the best trend, under the fitted covariance or another."""
        check_is_fitted(self)
        if covariance is None:
            return self.fit_.log_likelihood
        return self.with_covariance(covariance).fit_.log_likelihood

    def residuals(self) -> Reals:
        return self._field.residuals()

    def with_covariance(self, covariance: Covariance) -> Kriging:
        """A model of the same data under another complete covariance."""
        field, other = self._field, as_covariance(covariance)
        decide_geographic(field.data.space.geographic, other.geographic, None)
        other.kernel(field.data.space)  # refuses unknowns
        data, names = replace(field.data, repeat_variance=None), self.fit_.feature_names
        found = self._estimate(data, other, field.n_neighbors, field.balanced, names)
        twin = copy.copy(self)
        twin.__dict__.update(
            fit_=found.result, _field=field_of(found, field.n_neighbors, field.balanced)
        )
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
            threads=self._threads,
            seed=as_seed(self.random_state),
            reml=self.reml,
            feature_names=names,
        )

    def _distribution(self, inputs: Inputs, spread: bool, latent: bool) -> Continuous:
        _require_trend(self._layout, inputs)
        spread = spread or self._calibration.transform.name is not None
        mean, variance = self._field.predict(
            inputs.sites, inputs.trend, spread, self._threads, latent
        )
        return Continuous(self._calibration, mean, np.sqrt(variance))


def _require_trend(layout: Layout, inputs: Inputs) -> None:
    """Kriging fills no gaps. A missing class is a class of its own."""
    if layout.features:
        names = [layout.columns[position].name for position in layout.features]
        require_finite(inputs.encoded.take(layout.features, axis=1), "X", names)
