"""Random number generators from what users pass as `random_state`."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

RandomState: TypeAlias = "int | np.random.Generator | np.random.RandomState | None"


def as_generator(random_state: RandomState) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31))
    if isinstance(random_state, int | np.integer):
        # A stream apart from default_rng(seed), with which users draw their sites and features.
        return np.random.default_rng([int(random_state), 0x67656F])
    return np.random.default_rng(random_state)


def as_seed(random_state: RandomState) -> int:
    return int(as_generator(random_state).integers(2**31))
