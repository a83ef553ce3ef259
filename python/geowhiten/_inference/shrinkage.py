"""A latent trend with many terms for its rows: the data choose how far its effects are shrunk.

Left free, such a trend predicts worse than none, and under a log link its errors multiply totals.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from .latent import Fitter, LatentFit
from .observations import Observations
from .propagation import EFFECT_DEVIATION

# With fewer terms, or with more rows for each, the effects stay as a mixed model reports them.
FEWEST_TERMS, ROWS_A_TERM = 8, 10
FIRST_DEVIATION = 2.0  # of all effects together, in the fit from which the right one is found
_FACTORS = np.geomspace(1e-4, 1e2, 61)  # tried on the precision of the prior


def needs_shrinking(data: Observations) -> bool:
    terms: int = data.features.shape[1]
    return terms >= FEWEST_TERMS and len(data.y) < ROWS_A_TERM * terms


def fit_shrunk(fitter: Fitter) -> LatentFit:
    """With the automatic covariance, and with the trend integrated out of the likelihood."""
    first = FIRST_DEVIATION / math.sqrt(fitter.data.features.shape[1])
    fitter = replace(fitter, effect_deviation=first, reml=True)
    deviation = min(first / math.sqrt(_likeliest_factor(fitter.fit(None))), EFFECT_DEVIATION)
    return replace(fitter, effect_deviation=deviation).fit(None)


def _likeliest_factor(found: LatentFit) -> float:
    """On the precision of the effects, under which the stand-ins are likeliest."""
    profile, effects = found.point.evaluation.profile, found.prior.precision.copy()
    intercept = int(found.prior.basis.intercept)
    effects[:intercept, :intercept] = 0
    precision = np.linalg.inv(profile.coef_covariance)
    pull = precision @ profile.coef

    def evidence(factor: float) -> float:
        own = precision + (factor - 1) * effects
        fit = pull @ np.linalg.solve(own, pull) - np.linalg.slogdet(own)[1]
        return float(fit + (len(own) - intercept) * math.log(factor))

    return float(max(_FACTORS, key=evidence))
