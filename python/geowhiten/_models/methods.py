"""Fitting the linear trend, whitening and backfitting, each with its held-out predictions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._covariance.base import Covariance
from .._diagnostics.moran import moran_at_sites
from .._geometry.space import stretched
from .._inference.fit import Estimate, estimate
from .._inference.observations import Observations
from .._inputs.checks import Indices, Reals
from .._prediction.field import Field
from .._prediction.pooled import field_of
from .._vecchia.operator import Operator, Ordering
from .layout import Inputs, Layout
from .learners import fit_learner, mean_prediction, takes_encoded
from .members import Kriged, Member, Whitened

FOLDS = 5
ROUNDS = 2


class Fold(NamedTuple):
    train: Indices
    test: Indices
    ordering: Ordering  # of its training rows alone


class Trial(NamedTuple):
    """A member, with each row's prediction from the other folds."""

    member: Member
    mean: Reals
    variance: Reals


@dataclass(frozen=True)
class Training:
    """The data and settings of one fit."""

    layout: Layout
    rows: Inputs
    data: Observations
    learner: Any
    template: Covariance | None
    n_neighbors: int
    seed: int
    threads: int
    announce: Callable[[str], None]

    @functools.cached_property
    def base(self) -> Estimate:
        """The covariance around the linear trend."""
        self.announce("covariance")
        return self._estimate(self.data, self.template)

    @functools.cached_property
    def folds(self) -> list[Fold]:
        n = len(self.data.y)
        if n < 2:
            raise ValueError("Cross-validation needs more than 1 sample.")
        labels, folds = np.random.default_rng(self.seed).permutation(n) % FOLDS, []
        for label in range(min(FOLDS, n)):
            train, test = np.flatnonzero(labels != label), np.flatnonzero(labels == label)
            sites, metric = self.data.sites[train], self.base.ordering.metric
            ordering = Ordering.find(sites, metric, self.n_neighbors, self.threads)
            folds.append(Fold(train, test, ordering))
        return folds

    def linear(self) -> Trial:
        return self._kriged_trial(self.data, self.base, [])

    def whiten_once(self) -> tuple[Whitened, tuple[Reals, Reals]]:
        """The paper's method. Also gives the learner's residuals, re-correlated and white."""
        member, operator, table, target = self._whiten(self.rows, self.data, self.ordering)
        white = target - mean_prediction(member.learners, table, self.threads)
        return member, (operator.recorrelate_in_order(white, self.ordering.slots), white)

    def whiten(self) -> Trial:
        members = [
            self._whiten(self.rows.take(train), self.data.take(train), ordering)[0]
            for train, _, ordering in self.folds
        ]
        held_out = self._gather(
            member.predict(self.rows.take(fold.test), self.threads)
            for member, fold in zip(members, self.folds, strict=True)
        )
        learners = [member.learners[0] for member in members]
        return Trial(self._whitened(self.rows, self.data, learners), *held_out)

    def backfit(self) -> Trial:
        """Alternates between a learner on raw features and the trend and covariance."""
        data, found, effect = self.data, self.base, np.zeros(len(self.data.y))
        learners: list[Any] = []
        for _ in range(ROUNDS):
            residuals = self._field(data, found).residuals()
            fitted, guess = [], np.empty(len(effect))
            for fold in self.folds:
                fitted.append(self._backfit_fold(fold, found.result.covariance, residuals, effect))
                guess[fold.test] = mean_prediction(
                    fitted[-1:], self._table(fold.test), self.threads
                )
            self.announce("covariance")
            richer = replace(self.data, features=np.column_stack([self.data.features, guess]))
            refit = self._estimate(richer, self.template, found.ordering)
            # The coefficient damps the step, and drops a learner that found nothing.
            if refit.result.coef[-1] <= 0:
                break
            data, found, learners, effect = richer, refit, fitted, refit.result.coef[-1] * guess
        return self._kriged_trial(data, found, learners)

    def residuals(self, member: Member) -> tuple[Reals, Reals]:
        """What a member's trend leaves of the response, before and after whitening."""
        left = member.residuals()
        operator = self._operator(self.data, self.ordering, member.covariance)
        return left, operator.whiten(left, left, self.threads)

    def morans_i(self, columns: Sequence[Reals]) -> list[float]:
        sites = stretched(self.data.sites, self.base.ordering.metric, self.data.sites[0])
        return [test.statistic for test in moran_at_sites(sites, columns, 8, self.threads)]

    def _backfit_fold(
        self, fold: Fold, covariance: Covariance, residuals: Reals, effect: Reals
    ) -> Any:
        # Q comes from this fold's rows alone: the full one would leak held-out responses.
        operator = self._operator(self.data.take(fold.train), fold.ordering, covariance)
        product, precision = operator.precision(residuals[fold.train], self.threads)
        target = effect[fold.train] + product / precision
        # Near-coincident sites must not outweigh all the rest.
        weights = np.minimum(precision, 20 * np.median(precision))
        weights /= weights.mean()
        # Nearly equal weights gain nothing, and make histogram boosting five times slower.
        uneven = (1 / weights).mean() > 1.15
        self.announce("learner (backfitting)")
        table = self._table(fold.train)
        return fit_learner(self.learner, table, target, self.seed, weights if uneven else None)

    def _whiten(
        self, rows: Inputs, data: Observations, ordering: Ordering
    ) -> tuple[Whitened, Operator, Any, Reals]:
        member = self._whitened(rows, data, [])
        operator = self._operator(data, ordering, member.covariance)
        white = operator.whiten(member.features, member.features, self.threads)
        table = self.layout.whitened(rows, takes_encoded(self.learner), white)
        target = operator.whiten(member.response, member.response, self.threads)
        self.announce("learner (whitening)")
        member.learners.append(fit_learner(self.learner, table, target, self.seed))
        return member, operator, table, target

    def _whitened(self, rows: Inputs, data: Observations, learners: list[Any]) -> Whitened:
        level = float(self.data.y.mean())
        settings = self.layout, self.base.result.covariance, self.n_neighbors
        return Whitened(
            *settings,
            data.sites,
            data.noise,
            self.layout.to_whiten(rows),
            level,
            data.y - level,
            learners,
        )

    def _kriged_trial(self, data: Observations, found: Estimate, learners: list[Any]) -> Trial:
        def held_out(fold: Fold) -> tuple[Reals, Reals]:
            part = data.take(fold.train)
            field = self._field(part, self._estimate(part, found.result.covariance, fold.ordering))
            return field.predict(
                data.sites[fold.test], data.features[fold.test], True, self.threads
            )

        member = Kriged(self.layout, self._field(data, found), learners)
        return Trial(member, *self._gather(map(held_out, self.folds)))

    def _table(self, rows: Indices) -> Any:
        return self.layout.for_learner(self.rows.take(rows), takes_encoded(self.learner))

    @functools.cached_property
    def ordering(self) -> Ordering:
        """Of all rows, where the fit's is of the distinct sites."""
        found = self.base.ordering
        if len(found.slots) == len(self.data.y):
            return found
        return Ordering.find(self.data.sites, found.metric, self.n_neighbors, self.threads)

    def _gather(self, parts: Any) -> Reals:
        """The folds' means and variances, put back in row order."""
        gathered = np.empty((2, len(self.data.y)))
        for fold, part in zip(self.folds, parts, strict=True):
            gathered[:, fold.test] = part
        return gathered

    def _estimate(
        self, data: Observations, template: Covariance | None, ordering: Ordering | None = None
    ) -> Estimate:
        return estimate(
            data,
            template,
            n_neighbors=self.n_neighbors,
            threads=self.threads,
            seed=self.seed,
            ordering=ordering,
        )

    def _field(self, data: Observations, found: Estimate) -> Field:
        # Prediction gains from more neighbours than fitting needs, and from all sides.
        count = max(self.n_neighbors, min(2 * self.n_neighbors, 128))
        return field_of(found, count, balanced=True)

    def _operator(self, data: Observations, ordering: Ordering, covariance: Covariance) -> Operator:
        kernel = covariance.kernel(data.space)
        return Operator.solve(data.sites, ordering.graph, data.noise, kernel, self.threads)
