"""Every object that a learner holds."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable, Iterator
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

# Code is stored by its name alone, and leads to everything that has been imported.
_ENDS = (type, ModuleType, FunctionType, BuiltinFunctionType, str, int, float)


def parts_of(item: Any) -> Iterable[Any]:
    """What it refers to, whatever kind of object it is."""
    if isinstance(item, np.ndarray):  # which hides its items from the garbage collector
        return np.asarray(item).flat if item.dtype == object else ()
    return gc.get_referents(item)


def contents(root: Any, parts: Callable[[Any], Iterable[Any]] = parts_of) -> Iterator[Any]:
    """Each object that `parts` leads to, once."""
    pending, seen = [root], {}
    while pending:
        item = pending.pop()
        if id(item) not in seen and not isinstance(item, _ENDS):
            seen[id(item)] = item  # held, so that no other object takes its id
            yield item
            pending.extend(parts(item))
