"""SpatialRegressor's public face."""

from __future__ import annotations

import itertools
import sys
import time
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from .._covariance.base import Covariance, as_template
from .._geometry.coordinates import Coords
from .._geometry.space import Geographic
from .._inference.observations import Observations
from .._inputs.checks import Reals, Table, as_neighbor_count, as_noise
from .._inputs.estimators import check_response
from .._inputs.seeds import RandomState, as_seed
from .._inputs.threads import count_threads
from .._prediction.calibration import Calibration, Continuous
from .._prediction.errors import ErrorShape
from .._prediction.field import chunks
from .._responses.transforms import Transform
from .base import NumericModel
from .layout import Inputs
from .learners import check_learner
from .members import Member
from .methods import FOLDS, ROUNDS, Training, Trial
from .reading import read_training
from .stacking import blend, weigh

# The most steps that each method announces: fits of the covariance and of the learner.
STEPS = {
    "auto": 1 + ROUNDS * (FOLDS + 1) + FOLDS,
    "backfit": 1 + ROUNDS * (FOLDS + 1),
    "whiten": 2,
}


# The members, heaviest first; their weights; and the first one's residuals, plain and whitened.
_Fitted = tuple[dict[str, Member], dict[str, float], tuple[Reals, Reals]]


class Whiteness(NamedTuple):
    """Moran's I of the residuals."""

    before: float
    after: float


class SpatialRegressor(NumericModel):
    """Any scikit-learn regressor, made aware that nearby rows are correlated.

    Parameters
    ----------
    estimator : regressor, optional
        The learner. The default is gradient boosting, which takes missing values and text.
    coords : "auto" or list of column names or positions
        The coordinates among the columns of X. "auto" takes the usual names (lon/lat,
        easting/northing, x/y), or the first two columns of a plain array.
    covariance : Covariance, optional
        What it gives stays fixed. By default the family is chosen from the data too.
    method : {"auto", "backfit", "whiten"}
        "whiten" fits the learner once, on whitened rows. "backfit" fits it 10 times on X as it is,
        to a response cleared of its spatial part. "auto" weighs both and a linear trend by their
        held-out errors, in 15 fits.
    response_transform : {"log", "log1p", "sqrt", "yeo-johnson"}, optional
        Model the response on this scale. Predictions are still means on its own scale.
    n_neighbors : int
    random_state : int
        Picks the folds, and seeds a learner that has no seed.
    verbose : int or callable
        Report each step on standard error, or call `verbose(done, total, label)`.
    geographic, n_jobs
        As for `Whitener`. The learner has its own threads.

    Attributes
    ----------
    coords_ : list
        The coordinates' names, or their positions in a plain array.
    method_weights_ : dict
        The weights of "linear", "whiten" and "backfit".
    covariance_ : Covariance
        That of the method with the most weight.
    morans_i_ : (before, after)
        Moran's I of that method's residuals, before and after whitening.
    notes_ : list of str
        What deserves attention in the fit of that covariance.
    estimators_ : list
        The fitted learners in use.

    Examples
    --------
    >>> import numpy as np, geowhiten as gw
    >>> X = np.random.default_rng(0).random((600, 3))  # two coordinates and a feature
    >>> field = gw.Exponential(length_scale=0.2, variance=1, nugget=0.01)
    >>> y = np.sin(6 * X[:, 2]) + gw.simulate(X[:, :2], field, random_state=0)
    >>> gw.SpatialRegressor().fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.75
    True
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        coords: Coords = "auto",
        covariance: Covariance | None = None,
        method: Literal["auto", "backfit", "whiten"] = "auto",
        response_transform: Literal["log", "log1p", "sqrt", "yeo-johnson"] | None = None,
        calibrate: bool = True,
        n_neighbors: int = 30,
        random_state: RandomState = 0,
        verbose: int | Callable[[int, int, str], None] = 0,
        geographic: Geographic = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.coords = coords
        self.covariance = covariance
        self.method = method
        self.calibrate = calibrate
        self.response_transform = response_transform
        self.n_neighbors = n_neighbors
        self.random_state = random_state
        self.verbose = verbose
        self.geographic = geographic
        self.n_jobs = n_jobs

    def fit(self, X: Table, y: Table, noise_variance: Table = None) -> Self:
        """Fit to X (n, columns) and y (n,). `noise_variance` is each row's known error variance."""
        table = self._begin_fit(X)
        if self.method not in STEPS:
            raise ValueError(f"method must be one of {list(STEPS)}, not {self.method!r}.")
        check_learner(self.estimator)
        response = check_response(y, len(table))
        transform = Transform.of(self.response_transform, response)
        training = self._prepare(table, response, transform, noise_variance)

        fit = self._fit_whitened if self.method == "whiten" else self._fit_weighed
        members, weights, residuals = fit(training, transform, response)

        self.method_weights_ = dict.fromkeys(("linear", "whiten", "backfit"), 0.0) | weights
        self.morans_i_ = Whiteness(*training.morans_i(residuals))
        self._members = members
        self._end_fit(training.layout, training.rows, response, training.base.result.notes())
        return self

    @property
    def covariance_(self) -> Covariance:
        return next(iter(self._members.values())).covariance

    @property
    def estimators_(self) -> list[Any]:
        return [learner for member in self._members.values() for learner in member.learners]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.non_deterministic = get_tags(self.estimator).non_deterministic
        return tags

    def residuals(self) -> Reals:
        """The training residuals that `covariance_` describes."""
        return next(iter(self._members.values())).residuals()

    def _prepare(
        self, table: Table, y: Reals, transform: Transform, noise_variance: Table
    ) -> Training:
        template, z = as_template(self.covariance)[0], transform.forward(y)
        layout, rows = read_training(
            table, z, self.coords, self.geographic, template, beside_learner=True
        )
        noise = transform.noise(y, as_noise(noise_variance, len(y)))
        data = Observations(layout.space, rows.sites, z, rows.trend, noise)
        return Training(
            layout,
            rows,
            data,
            clone(self.estimator, safe=False),
            template,
            as_neighbor_count(self.n_neighbors),
            as_seed(self.random_state),
            count_threads(self.n_jobs),
            self._announcer(),
        )

    def _fit_whitened(self, training: Training, transform: Transform, y: Reals) -> _Fitted:
        member, residuals = training.whiten_once()
        _, mean, variance = training.whiten() if self.calibrate else training.linear()
        self._calibration = _calibrate(transform, training.data.y, mean, np.sqrt(variance))
        return {"whiten": member}, {"whiten": 1.0}, residuals

    def _fit_weighed(self, training: Training, transform: Transform, y: Reals) -> _Fitted:
        trials = self._try_methods(training)
        errors = {name: training.data.y - trial.mean for name, trial in trials.items()}
        weights = weigh(errors) if self.method == "auto" else {"backfit": 1.0}
        parts = (
            (share, trials[name].mean, trials[name].variance) for name, share in weights.items()
        )
        self._calibration = _calibrate(transform, training.data.y, *blend(parts))
        names = sorted(weights, key=lambda name: -weights[name])
        members = {name: trials[name].member for name in names}
        return members, weights, training.residuals(members[names[0]])

    def _try_methods(self, training: Training) -> dict[str, Trial]:
        trials = {"backfit": training.backfit()}
        if self.method == "auto":
            trials = {"linear": training.linear()} | trials
            # The learner has just worked on X. If it fails now, it needs what whitening removes,
            # such as the coordinates or positive values, and that method gets no weight.
            try:
                trials["whiten"] = training.whiten()
            except (ValueError, LookupError) as error:
                training.announce(f"whitening left out: {error}")
        return trials

    def _announcer(self) -> Callable[[str], None]:
        steps, start = itertools.count(), time.monotonic()
        calibrates = self.method == "whiten" and self.calibrate
        total = STEPS[self.method] + (FOLDS if calibrates else 0)

        def announce(label: str) -> None:
            if callable(self.verbose):
                self.verbose(next(steps), total, label)
            elif self.verbose:
                elapsed = time.monotonic() - start
                print(f"[{next(steps) + 1}/{total}] {elapsed:6.1f} s  {label}", file=sys.stderr)

        return announce

    def _distribution(self, inputs: Inputs, spread: bool, latent: bool) -> Continuous:
        result = np.empty((2, len(inputs.sites)))
        for part in chunks(result.shape[1], self.n_neighbors):
            some = inputs.take(part)
            result[:, part] = blend(
                (self.method_weights_[name], *member.predict(some, self._threads))
                for name, member in self._members.items()
            )
        return Continuous(self._calibration, *result)


def _calibrate(transform: Transform, z: Reals, mean: Reals, spread: Reals) -> Calibration:
    return Calibration.of(transform, ErrorShape.of((z - mean) / spread), z, mean, spread)
