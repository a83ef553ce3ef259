"""The methods that predict latent values, each fitted with a held-out prediction of every row."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..._covariance.base import Covariance
from ..._inference.latent import LatentFit, no_field
from ..._inference.observations import Observations
from ..._inputs.checks import NOTHING, Indices, Reals
from ..._prediction.automatic import FieldFitter
from ..._prediction.latent import LatentField, latent_fitter
from ..._responses.distribution import Latent
from ..._responses.likelihood import Likelihood
from ..boosting import Lesson
from ..crossfit import CrossFit, Task
from ..folds import Folds, make_folds
from ..layout import Inputs, Layout
from ..learners import takes_encoded
from .members import LatentMember, Learned, trend_columns
from .scores import Subject

FEWEST_OUTCOMES = 4  # of the rarer kind. With fewer, a field or a slope would only fit their luck


class LatentTrial(NamedTuple):
    member: LatentMember
    fits: list[LatentFit]


@dataclass(frozen=True)
class LatentTraining:
    """The data and settings of one fit. There is a likelihood for each field."""

    layout: Layout
    inputs: Inputs
    likelihoods: list[Likelihood]
    template: Covariance | None
    fitter: FieldFitter
    announce: Callable[[str], None]

    @functools.cached_property
    def linear(self) -> LatentTrial:
        return self.fields({}, spatial=True)

    @functools.cached_property
    def folds(self) -> Folds:
        """In the geometry of the field that knows the most."""
        best = max(self.linear.fits, key=lambda fit: (1 / fit.data.noise).sum())
        space, fitter = self.layout.space, self.fitter
        metric = best.covariance.kernel(space).metric
        return make_folds(space, self.inputs.sites, metric, fitter.seed, fitter.threads)

    def fields(self, scores: dict[str, Reals], spatial: bool) -> LatentTrial:
        """Around a trend that holds these held-out scores."""
        fits, fields = [], []
        self.announce("covariance" if spatial else "calibration")
        for index, likelihood in enumerate(self.likelihoods):
            features = trend_columns(self.inputs.trend, list(scores.values()), index, spatial)
            rare = likelihood.rarer_outcomes < FEWEST_OUTCOMES
            settings, template = self.fitter, self.template
            if rare or not spatial:
                settings, template = _unlinked(settings), no_field(likelihood)
            rows = self.inputs.sites, likelihood.y, 0 * features if rare else features
            data = Observations(self.layout.space, *rows, NOTHING)
            fits.append(found := latent_fitter(settings, data, likelihood).fit(template))
            fields.append(LatentField.of(found, settings))
        return LatentTrial(LatentMember(fields, list(scores), spatial), fits)

    def held_out(self, trial: LatentTrial) -> list[Latent]:
        """Each row's latent values, as the training rows of its fold predict them."""
        threads, found = self.fitter.threads, []
        for field, fit in zip(trial.member.fields, trial.fits, strict=True):
            parts = []
            for train, test in self.folds.splits:
                targets = self.inputs.sites[test], fit.data.features[test]
                predicted = field.on_rows(fit, train, threads).predict(*targets, threads)
                parts.append(np.column_stack(predicted[:2]))
            mean, variance = self.folds.gather(parts).T
            found.append(Latent(mean, variance, field.dispersion))
        return found

    def learn(self, learner: Any, subject: Subject, coords: bool) -> tuple[Learned, Reals]:
        """The learners, and each row's held-out scores."""

        def table(rows: Indices) -> Any:
            inputs = self.inputs.take(rows)
            return self.layout.for_learner(inputs, takes_encoded(learner), coords=coords)

        def task(number: int) -> Task:
            train, test = self.folds.splits[number]
            train, usable = train[subject.usable[train]], subject.usable[test]
            known, new = (
                (None, None)
                if subject.weights is None
                else (subject.weights[train], subject.weights[test])
            )
            if not usable.all():  # every row needs a score, but these have no say in stopping
                new = usable + 1e-9
            check = Lesson(table(test), np.where(usable, subject.target[test], 0), new)
            return Task(Lesson(table(train), subject.target[train], known), check)

        settings = self.fitter.seed, self.fitter.threads, self.announce, subject.settings
        fitting = CrossFit(learner, self.folds, *settings, subject.scores.predict)
        found = fitting.fit("learner", task)
        assert found is not None
        return Learned(found[0], coords, subject.scores), found[1]


def _unlinked(settings: FieldFitter) -> FieldFitter:
    """For independent rows, which need no neighbours."""
    return replace(settings, fit_neighbors=1, prediction_neighbors=1, continuous=False)
