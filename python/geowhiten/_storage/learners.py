"""The learners in a saved model, which skops stores."""

from __future__ import annotations

import importlib.metadata
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._inputs.extras import needs

# What scikit-learn's own regressors need beyond skops's list. None runs code from a file. The trees
# hold indices that scikit-learn follows unchecked, so `_secure` checks or rebuilds them.
_TRUSTED = (
    "functools.partial",
    "numpy.dtype",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils.validation.check_array",
)


class LoadError(ValueError):
    """A sound file that cannot be opened here."""


def libraries(learners: list[Any]) -> dict[str, str]:
    """The installed version of each library that has an object among the learners."""
    if not learners:
        return {}
    modules = {type(item).__module__.partition(".")[0] for item, _ in _walk(learners)}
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
    with needs("save"):
        import skops.io

    names = [
        kind if isinstance(kind, str) else f"{kind.__module__}.{kind.__name__}" for kind in trusted
    ]
    if unknown := sorted({*skops.io.get_untrusted_types(data=data)} - {*_TRUSTED, *names}):
        raise LoadError(
            f"The model's learner needs trusted={unknown}; give that if you trust them."
        )
    try:
        learners: list[Any] = skops.io.loads(data, trusted=[*_TRUSTED, *names])
    except Exception as error:
        pins = " ".join(f"{name}=={version}" for name, version in versions.items())
        raise LoadError(
            f"The model's learner did not load ({error}). It was saved with: pip install {pins}"
        ) from error
    for item, width in _walk(learners):
        _secure(item, width)
    return learners


def _walk(root: Any) -> Iterator[tuple[Any, float]]:
    """Everything that is reachable, with the number of features that its estimator is given."""
    stack, seen = [(root, np.inf)], set()
    while stack:
        item, width = stack.pop()
        if id(item) in seen or isinstance(item, type | str | int | float):
            continue
        seen.add(id(item))
        state = {} if callable(item) else getattr(item, "__dict__", {})
        own = state.get("n_features_in_", width)
        width = min(own, width) if "tree_" in state else own  # a forest skips its trees' checks
        yield item, width
        if isinstance(item, np.ndarray) and item.dtype == object:
            item = item.ravel().tolist()
        children = item.values() if isinstance(item, dict) else state.values()
        stack += [(child, width) for child in (item if type(item) in (list, tuple) else children)]


def _secure(item: Any, width: float) -> None:
    name = type(item).__name__
    if getattr(item, "_tree", None) is not None and hasattr(item, "kneighbors"):
        metric = {"metric": item.effective_metric_, **item.effective_metric_params_}
        item._tree = type(item._tree)(item._fit_X, item.leaf_size, **metric)
    if name == "Tree" and hasattr(item, "children_left"):
        inner = item.children_left != -1
        left, right, feature, sound = item.children_left, item.children_right, item.feature, True
    elif name == "TreePredictor":
        inner = item.nodes["is_leaf"] == 0
        left, right, feature = (item.nodes[key] for key in ("left", "right", "feature_idx"))
        sets = item.nodes["bitset_idx"][inner & (item.nodes["is_categorical"] != 0)]
        sound = (sets < len(item.raw_left_cat_bitsets)).all()
    else:
        return
    children, parents = np.array([left, right])[:, inner], np.flatnonzero(inner)
    linked = len(inner) and ((parents < children) & (children < len(inner))).all()
    if not (sound and linked and ((feature >= 0) & (feature < width))[inner].all()):
        raise ValueError("a tree points outside itself")
