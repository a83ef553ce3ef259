"""The learners in a saved model, which skops stores."""

from __future__ import annotations

import importlib.metadata
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._inputs.extras import needs
from .contents import contents

# What scikit-learn's own learners need beyond skops's list and their trees. None runs code from a
# file.
_TRUSTED = (
    "functools.partial",
    "numpy.dtype",
    "sklearn.compose._column_transformer._RemainderColsList",  # a list, in scikit-learn 1.6
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.utils.validation.check_array",
)


class LoadError(ValueError):
    """A sound file that cannot be opened here."""


def libraries(learners: list[Any]) -> dict[str, str]:
    """The installed version of each library that has an object among the learners."""
    if not learners:
        return {}
    modules = {type(item).__module__.partition(".")[0] for item in contents(learners)}
    owners = importlib.metadata.packages_distributions()
    names = {"skops", *(name for module in modules for name in owners.get(module, ()))}
    return {name: importlib.metadata.version(name) for name in sorted(names - {"geowhiten"})}


def dumps(learners: list[Any]) -> bytes:
    """Refuses what would not load again."""
    with needs("save"):
        import skops.io

    try:
        data: bytes = skops.io.dumps(learners)
        skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
    except Exception as error:  # skops passes on whatever the learner's own classes raise
        raise TypeError(
            f"The learner cannot be saved: {error}. Lambdas, local classes and handles to native "
            "code cannot be stored; replace them, or use pickle."
        ) from error
    return data


def loads(data: bytes, versions: dict[str, str], trusted: Sequence[str | type]) -> list[Any]:
    """Learners saved with other `versions` of their libraries are tried out first."""
    with needs("save"):
        import skops.io

    from .links import TREES, secure, type_name  # slow to import, and not needed without learners

    changed = {name: saved for name, saved in versions.items() if _installed(name) != saved}
    names = {kind if isinstance(kind, str) else type_name(kind) for kind in trusted}
    allowed = {*_TRUSTED, *TREES, *names}
    _require_trust({*skops.io.get_untrusted_types(data=data)} - allowed, changed)
    try:
        learners: list[Any] = skops.io.loads(data, trusted=list(allowed))
    except Exception as error:  # skops passes on whatever the learner's own classes raise
        raise LoadError(
            f"The model's learner did not load ({error}). {_advice(changed or versions)}"
        ) from error
    _require_trust(secure(learners) - names, changed)
    if changed and (fault := _try_out(learners)):
        raise LoadError(f"The model's learner does not work here ({fault}). {_advice(changed)}")
    return learners


def _installed(library: str) -> str:
    try:
        return importlib.metadata.version(library)
    except importlib.metadata.PackageNotFoundError:
        return "none"


def _advice(versions: dict[str, str]) -> str:
    pins = " ".join(f"{name}=={version}" for name, version in versions.items())
    found = ", ".join(f"{name} {_installed(name)}" for name in versions)
    return f"Installed: {found}. To get what it was saved with: pip install {pins}"


def _require_trust(unknown: set[str], changed: dict[str, str]) -> None:
    if unknown:
        request = (
            f"The model's learner needs trusted={sorted(unknown)}; give that if you trust them."
        )
        raise LoadError(f"{request} {_advice(changed)}" if changed else request)


def _try_out(learners: list[Any]) -> str | None:
    """Gives a row of zeros to one fitted estimator of each kind, and returns the first fault.

    One from another version may load, and yet lack an attribute that this version reads. Any
    other error says only that it does not take such a row.
    """
    fitted = {
        type(item): item
        for item in contents(learners)
        if "n_features_in_" in getattr(item, "__dict__", ())
    }
    for estimator in fitted.values():
        method = "predict" if hasattr(estimator, "predict") else "transform"
        if not hasattr(estimator, method):
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                getattr(estimator, method)(np.zeros((1, estimator.n_features_in_)))
        except Exception as error:
            if isinstance(error, AttributeError) and type(error.obj) in fitted:
                return str(error)
    return None
