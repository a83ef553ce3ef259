"""The compiled core, in the fastest build that this processor runs. `_core.pyi` describes it."""

import importlib
import os

from . import _core_baseline

_available = _core_baseline.instruction_sets()
instruction_set: str = os.environ.get("GEOWHITEN_INSTRUCTION_SET") or _available[-1]
if instruction_set not in _available:
    raise ImportError(
        f"GEOWHITEN_INSTRUCTION_SET is {instruction_set!r}, but this processor runs {_available}."
    )
_build = importlib.import_module(f"._core_{instruction_set}", __package__)
globals().update({name: value for name, value in vars(_build).items() if name[0] != "_"})
