"""SpatialRegressor's public face."""

from __future__ import annotations

import itertools
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from .._covariance.base import Covariance, as_template
from .._geometry.coordinates import Coords, find_coords, read_sites
from .._geometry.space import Geographic
from .._inference.fit import Observations
from .._inputs import frames
from .._inputs.checks import Reals, Table, as_level, as_neighbor_count, as_noise
from .._inputs.seeds import RandomState, as_seed
from .._inputs.threads import count_threads
from .._prediction.calibration import Calibration
from .._prediction.field import chunks
from .._responses.transforms import Transform
from .layout import Layout
from .learners import check_learner
from .members import Member
from .methods import FOLDS, ROUNDS, Training, Trial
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


class SpatialRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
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
        self.response_transform = response_transform
        self.n_neighbors = n_neighbors
        self.random_state = random_state
        self.verbose = verbose
        self.geographic = geographic
        self.n_jobs = n_jobs

    def fit(self, X: Table, y: Table, noise_variance: Table = None) -> Self:
        """Fit to X (n, columns) and y (n,). `noise_variance` is each row's known error variance."""
        self.__dict__.pop("_members", None)
        if self.method not in STEPS:
            raise ValueError(f"method must be one of {list(STEPS)}, not {self.method!r}.")
        check_learner(self.estimator)
        table = frames.check_table(self, X, reset=True)
        response = frames.check_response(y, len(table))
        transform = Transform.of(self.response_transform, response)
        training = self._prepare(table, response, transform, noise_variance)

        self._calibration: Calibration | None = None
        self._deferred: Training | None = None
        fit = self._fit_whitened if self.method == "whiten" else self._fit_weighed
        members, weights, residuals = fit(training, transform, response)

        self._layout = training.layout
        self._coords = frames.numbers(table, self._layout.coords)
        self.coords_ = frames.labels(table, self._layout.coords)
        self.method_weights_ = dict.fromkeys(("linear", "whiten", "backfit"), 0.0) | weights
        self.notes_ = next(iter(members.values())).notes
        self.morans_i_ = Whiteness(*training.morans_i(residuals))
        self._members = members
        return self

    def predict(self, X: Table, *, return_std: bool = False) -> Any:
        """The mean (t,), and with `return_std` the standard deviation of a new observation too."""
        mean, spread = self._predict(X)
        if not return_std and (self._calibration is None or not self._calibration.transform.name):
            return mean
        mean, std = self._calibrated().moments(mean, spread)
        return (mean, std) if return_std else mean

    def predict_interval(self, X: Table, *, level: float = 0.95) -> Reals:
        """(t, 2) The central interval that holds a new observation with this probability."""
        share, (mean, spread) = as_level(level), self._predict(X)
        return self._calibrated().interval(mean, spread, share)

    @property
    def covariance_(self) -> Covariance:
        return next(iter(self._members.values())).covariance

    @property
    def estimators_(self) -> list[Any]:
        return [learner for member in self._members.values() for learner in member.learners]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_members")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.non_deterministic = get_tags(self.estimator).non_deterministic
        return tags

    def _summarize(self, X: Table, level: float) -> list[Reals]:
        """The mean, the standard deviation and both ends of the interval, from one pass."""
        (mean, spread), calibration = self._predict(X), self._calibrated()
        return [*calibration.moments(mean, spread), *calibration.interval(mean, spread, level).T]

    def _residuals(self) -> Reals:
        """The training residuals that `covariance_` describes."""
        return next(iter(self._members.values())).residuals()

    def _prepare(
        self, table: Table, y: Reals, transform: Transform, noise_variance: Table
    ) -> Training:
        template, recorded = as_template(self.covariance)
        coords = find_coords(self.coords, table)
        space = read_sites(table, coords, self.geographic, recorded)[0]
        layout = Layout.of(table, coords, space)
        rows, noise = layout.read(table), transform.noise(y, as_noise(noise_variance, len(y)))
        data = Observations(space, rows.sites, transform.forward(y), rows.trend, noise)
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
        if transform.name:
            self._calibration = _calibrate_whitening(training, transform, y)
        else:
            # Intervals would cost five more fits, so they wait until they are asked for.
            rows, template = training.rows.take(np.arange(len(y))), member.covariance
            self._deferred = replace(training, rows=rows, template=template, announce=_quiet)
        return {"whiten": member}, {"whiten": 1.0}, residuals

    def _fit_weighed(self, training: Training, transform: Transform, y: Reals) -> _Fitted:
        trials = self._try_methods(training)
        errors = {name: training.data.y - trial.mean for name, trial in trials.items()}
        weights = weigh(errors) if self.method == "auto" else {"backfit": 1.0}
        parts = (
            (share, trials[name].mean, trials[name].variance) for name, share in weights.items()
        )
        self._calibration = Calibration.of(transform, y, *blend(parts))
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
        calibrates = self.method == "whiten" and bool(self.response_transform)
        total = STEPS[self.method] + FOLDS * calibrates

        def announce(label: str) -> None:
            if callable(self.verbose):
                self.verbose(next(steps), total, label)
            elif self.verbose:
                elapsed = time.monotonic() - start
                print(f"[{next(steps) + 1}/{total}] {elapsed:6.1f} s  {label}", file=sys.stderr)

        return announce

    def _predict(self, X: Table) -> Reals:
        """(2, t) The mean and the kriging deviation, on the transformed scale."""
        check_is_fitted(self)
        table, threads = frames.check_table(self, X, reset=False), count_threads(self.n_jobs)
        rows, result = self._layout.read(table), np.empty((2, len(table)))
        for part in chunks(len(table), self.n_neighbors):
            some = rows.take(part)
            result[:, part] = blend(
                (self.method_weights_[name], *member.predict(some, threads))
                for name, member in self._members.items()
            )
        return result

    def _calibrated(self) -> Calibration:
        if (training := getattr(self, "_deferred", None)) is not None:
            y = training.data.y
            self._calibration = _calibrate_whitening(training, Transform.of(None, y), y)
            self._deferred = None
        assert self._calibration is not None
        return self._calibration


def _calibrate_whitening(training: Training, transform: Transform, y: Reals) -> Calibration:
    _, mean, variance = training.whiten()
    return Calibration.of(transform, y, mean, np.sqrt(variance))


def _quiet(label: str) -> None:
    pass
