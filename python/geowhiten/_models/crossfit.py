"""Fitting one learner in each fold, so that every row has a prediction made without it."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._inputs.checks import Reals
from .boosting import FEWEST_ROUNDS, HASTE, Boosting, Lesson
from .folds import Folds
from .learners import fit_learner, mean_prediction


class Task(NamedTuple):
    """A learner's job in one fold."""

    lesson: Lesson
    check: Lesson  # the held-out rows
    finish: Callable[[Reals], Reals] = np.asarray  # from its output to a prediction of the response


@dataclass(frozen=True)
class CrossFit:
    learner: Any
    folds: Folds
    seed: int
    threads: int
    announce: Callable[[str], None]
    settings: dict[str, Any] | None = None  # for the default learner
    output: Callable[[list[Any], Any, int], Reals] = mean_prediction  # learners, table, threads
    rough: bool = False  # the default learner then takes longer steps, and half the time

    def fit(
        self,
        label: str,
        task_of: Callable[[int], Task],
        hopeless: Callable[[Reals], bool] | None = None,
    ) -> tuple[list[Any], Reals] | None:
        """The learners and each row's finished prediction; None if the first fold's is `hopeless`.

        The default learner finds its number of rounds in the first fold. Were each fold to stop on
        its own held-out rows, those would flatter it.
        """
        self.announce(label)
        first = self._fit_fold(task_of(0), 0, None, self.threads)
        if hopeless and hopeless(first[1]):
            return None
        numbers = range(1, len(self.folds.splits))
        # The user's learner has threads of its own, and may not bear others.
        workers = max(min(self.threads, len(numbers)), 1) if self.learner is None else 1
        rounds = max(first[0].rounds, FEWEST_ROUNDS) if self.learner is None else None

        def fit_fold(number: int) -> tuple[Any, Reals]:
            return self._fit_fold(task_of(number), number, rounds, self.threads // workers)

        results = [first]
        with ThreadPoolExecutor(workers) as pool:
            pending = (pool.map if workers > 1 else map)(fit_fold, numbers)
            for _ in numbers:
                self.announce(label)
                results.append(next(pending))
        learners, predictions = zip(*results, strict=True)
        return list(learners), self.folds.gather(list(predictions))

    def _fit_fold(
        self, task: Task, number: int, rounds: int | None, threads: int
    ) -> tuple[Any, Reals]:
        if self.learner is None:
            seed = self.seed // 2 + number  # other columns in each fold make a better average
            # So do trees that cut at random, which err elsewhere than greedy ones, and learn slower.
            random_cuts = number % 2 == 1 and not self.rough
            settings = {"extra_trees": random_cuts, **(self.settings or {})}
            haste = HASTE if random_cuts or self.rough else 1
            fitted = Boosting.fit(task.lesson, seed, threads, task.check, rounds, settings, haste)
        else:
            table, target, weights = task.lesson
            fitted = fit_learner(self.learner, table, target, self.seed, weights)
        return fitted, task.finish(self.output([fitted], task.check.table, threads))
