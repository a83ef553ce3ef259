"""A fitted model of counts, successes, zeros and amounts, or censored values."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np

from ..._inputs.checks import Reals, Table
from ..._prediction.calibration import Calibration, Continuous
from ..._prediction.outcomes import Component, Outcomes
from ..._responses.distribution import Latent, find
from ..._responses.response import Response, as_exposure, refuse_exposure
from ..layout import Inputs
from ..members import Components
from .members import Mixture


@dataclass(frozen=True)
class ResponseModel:
    response: Response  # of training
    parts: list[Mixture]
    left_out: list[Latent]  # each part's values in every training row, given the other rows
    residuals: Reals  # of the last part: the field in each training row, given all rows

    def distribution(
        self, inputs: Inputs, threads: int, latent: bool, exposure: Table
    ) -> Outcomes | Continuous:
        exposures = self._exposures(exposure, len(inputs.sites))
        return self._predictive(self._mixed(inputs, threads, latent), exposures, latent)

    def loo(self) -> Outcomes | Continuous:
        component = Component(np.ones(len(self.residuals)), self.left_out)
        return self._predictive([component], self.response.exposure, latent=False)

    def components(self, inputs: Inputs, threads: int) -> Components:
        return self.parts[-1].components(inputs, threads)

    def sample(
        self,
        inputs: Inputs,
        count: int,
        generator: np.random.Generator,
        threads: int,
        latent: bool,
        exposure: Table,
    ) -> Reals:
        """Each sample takes one member of the mixture, as far as the rows' weights agree."""
        exposures = self._exposures(exposure, len(inputs.sites))
        components = self._mixed(inputs, threads, latent)
        scores = [p.normal_scores(inputs, count, generator, threads, latent) for p in self.parts]
        ends = np.cumsum([each.weight for each in components], axis=0)[:-1, :, None]
        chosen, draws = (generator.random(count) > ends).sum(axis=0), np.empty(scores[0].shape)
        for index, component in enumerate(components):
            rows, columns = np.nonzero(chosen == index)
            known = [
                field.at_scores(own[rows, columns])
                for field, own in zip(component.take(rows).fields, scores, strict=True)
            ]
            draws[rows, columns] = self._draw(known, exposures[rows], generator, latent)
        return draws

    @property
    def _censored(self) -> bool:
        return self.response.distribution == "normal"

    def _exposures(self, exposure: Table, rows: int) -> Reals:
        if not self._censored:
            return as_exposure(find(self.response.distribution), exposure, rows)
        refuse_exposure(exposure)
        return np.ones(rows)

    def _mixed(self, inputs: Inputs, threads: int, latent: bool) -> list[Component]:
        """The parts are independent, so every combination of their members is a component."""
        parts = [part.predict(inputs, threads, latent) for part in self.parts]
        return [
            Component(np.prod([c.weight for c in own], axis=0), [c.fields[0] for c in own])
            for own in itertools.product(*parts)
        ]

    def _predictive(
        self, components: list[Component], exposure: Reals, latent: bool
    ) -> Outcomes | Continuous:
        if not self._censored:
            return Outcomes(find(self.response.distribution), components, exposure, latent)
        mean, variance = np.zeros((2, len(components[0].weight)))
        for weight, (field,) in components:
            mean += weight * field.mean
        for weight, (field,) in components:
            own = field.variance + (0 if latent else field.dispersion)
            variance += weight * (own + (field.mean - mean) ** 2)
        return Continuous(Calibration.textbook(self.response.transform), mean, np.sqrt(variance))

    def _draw(
        self, known: list[Latent], exposure: Reals, generator: np.random.Generator, latent: bool
    ) -> Reals:
        if self._censored:
            deviation = 0 if latent else math.sqrt(known[0].dispersion)
            return self.response.transform.inverse(generator.normal(known[0].mean, deviation))
        distribution = find(self.response.distribution)
        if latent:
            return distribution.moments(known, exposure, expected=True)[0]
        return distribution.draw(known, exposure, generator)
