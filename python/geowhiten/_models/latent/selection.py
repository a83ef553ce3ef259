"""Weighing the field, the learner and their combination by held-out log score."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._inference.latent import LatentFit
from ..._inputs.checks import Indices, Reals
from ..._responses.distribution import Latent
from ..._responses.likelihood import Normal
from ..folds import FOLDS
from ..selection import FEWEST_ROWS
from ..stacking import Weights, weigh
from .members import Learned, Mixture, class_probabilities
from .methods import LatentTraining, LatentTrial
from .scores import Subject, subject_of_classes, subject_of_mean

METHODS = ("linear", "backfit", "plain")
STEPS = 4 + 2 * FOLDS  # the most that one fit announces
LEAST_EVIDENCE = 1e-8  # of the best method's in a row, so that one wild row cannot rule the weights


class Selected(NamedTuple):
    mixture: Mixture
    shares: dict[str, float]  # each of METHODS' mean weight over the held-out rows
    fits: list[LatentFit]  # of the mixture's first member


def select_for_mean(training: LatentTraining, learner: Any, method: str) -> Selected:
    """For the one likelihood of `training`."""
    likelihood, cavities = training.likelihoods[0], training.linear.fits[0].point.state.cavities

    def log_evidence(fields: list[Latent]) -> Reals:
        mean, variance, dispersion = fields[0]
        return replace(likelihood, dispersion=dispersion).match(Normal(mean, variance))[0]

    def subject() -> Subject | None:
        fitted = training.linear.fits[0].point.state.likelihood
        return subject_of_mean(fitted, cavities, training.folds)

    return _select(training, subject, lambda _: learner, log_evidence, method)


def select_for_classes(
    training: LatentTraining, learner_for: Callable[[Subject], Any], codes: Indices
) -> Selected:
    def log_evidence(fields: list[Latent]) -> Reals:
        return np.log(class_probabilities(fields)[np.arange(len(codes)), codes])

    def subject() -> Subject | None:
        return subject_of_classes(codes, training.folds)

    return _select(training, subject, learner_for, log_evidence, "auto")


def _select(
    training: LatentTraining,
    find_subject: Callable[[], Subject | None],
    learner_for: Callable[[Subject], Any],
    log_evidence: Callable[[list[Latent]], Reals],
    method: str,
) -> Selected:
    trials, learned = {"linear": training.linear}, dict[str, Learned]()
    if len(training.inputs.sites) >= FEWEST_ROWS and (subject := find_subject()):
        learned, scores = _learn(training, learner_for(subject), subject)
        trials["backfit"] = training.fields(scores, spatial=True)
        if method == "auto":
            trials["plain"] = training.fields(scores, spatial=False)
        else:
            del trials["linear"]
    if len(trials) == 1:
        return _selected(training, trials, learned, Weights.fixed(dict.fromkeys(trials, 1.0)))
    logs = np.array([log_evidence(training.held_out(trial)) for trial in trials.values()])
    evidence = np.exp(logs - logs.max(axis=0)).clip(LEAST_EVIDENCE)
    folds, named = training.folds, dict(zip(trials, evidence, strict=True))
    weights = weigh(named, _log_loss, folds.distance, folds.independence)
    return _selected(training, trials, learned, weights)


def _learn(
    training: LatentTraining, learner: Any, subject: Subject
) -> tuple[dict[str, Learned], dict[str, Reals]]:
    found = {"X": training.learn(learner, subject, coords=True)}
    if training.layout.features:
        try:
            found["features"] = training.learn(learner, subject, coords=False)
        except (ValueError, LookupError) as error:
            if learner is None:
                raise
            # It has just worked on X, so it needs the coordinates or that number of columns.
            training.announce(f"learner without coordinates left out: {error}")
    return {key: each[0] for key, each in found.items()}, {k: v[1] for k, v in found.items()}


def _log_loss(evidence: Reals, rows: Any) -> tuple[Reals, Reals]:
    evidence = evidence.clip(LEAST_EVIDENCE)
    return -np.log(evidence), -1 / evidence


def _selected(
    training: LatentTraining,
    trials: dict[str, LatentTrial],
    learned: dict[str, Learned],
    weights: Weights,
) -> Selected:
    folds = training.folds if len(trials) > 1 else None
    at_rows = weights.at(folds.distance if folds else np.ones(1))
    shares = dict.fromkeys(METHODS, 0.0) | {k: float(v.mean()) for k, v in at_rows.items()}
    spatial = [name for name, trial in trials.items() if trial.member.spatial]
    first = max(spatial, key=shares.__getitem__)
    members = {name: trials[name].member for name in (first, *weights.names)}
    used = {name: learned[name] for member in members.values() for name in member.learned}
    mixture = Mixture(training.layout, members, used, weights, folds and folds.remoteness)
    return Selected(mixture, shares, trials[first].fits)
