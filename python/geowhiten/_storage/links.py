"""scikit-learn's trees hold indices that it follows unchecked. Here they are checked on loading.

A tree is safe only inside the estimator that it belongs to, which checks the width of each table.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.neighbors import KDTree
from sklearn.tree import BaseDecisionTree

from .contents import contents, parts_of

_DECISION_TREE = "sklearn.tree._tree.Tree"
_HISTOGRAM_TREE = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"
TREES = (_DECISION_TREE, _HISTOGRAM_TREE, "sklearn.neighbors._kd_tree.KDTree")

_BITSET_WORDS = 8  # of 32 bits, one for each of 256 levels


def type_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"


def secure(learners: list[Any]) -> set[str]:
    """Checks or rebuilds the trees of estimators. Returns the types of those held anywhere else."""
    return {type_name(type(item)) for item in contents(learners, _unsecured_parts)} & {*TREES}


def _unsecured_parts(item: Any) -> Iterable[Any]:
    state = dict(getattr(item, "__dict__", {}))
    width = state.get("n_features_in_", 0)
    if isinstance(item, BaseDecisionTree) and type_name(type(state.get("tree_"))) == _DECISION_TREE:
        _check_decision_tree(state.pop("tree_"), width)
    elif isinstance(item, GradientBoostingRegressor | GradientBoostingClassifier):
        for stage in np.ravel(state.get("estimators_", [])):  # whose own checks it skips
            _check_decision_tree(stage.tree_, width)
    elif isinstance(item, HistGradientBoostingRegressor | HistGradientBoostingClassifier):
        for step in state.pop("_predictors", []):
            for tree in step:
                _check_histogram_tree(tree, width, state["_bin_mapper"].is_categorical_)
    elif "_fit_X" in state and isinstance(state.get("_tree"), KDTree):
        metric = {"metric": item.effective_metric_, **item.effective_metric_params_}
        vars(item)["_tree"] = KDTree(state["_fit_X"], item.leaf_size, **metric)
        del state["_tree"]
    else:
        return parts_of(item)
    return state.values()


def _check_decision_tree(tree: Any, width: int) -> None:
    _require(tree.node_count == tree.capacity)
    links = tree.children_left, tree.children_right
    _check_links(tree.children_left != -1, links, tree.feature, width)


def _check_histogram_tree(tree: Any, width: int, categorical: Any) -> None:
    _require(type_name(type(tree)) == _HISTOGRAM_TREE)
    nodes, bitsets = tree.nodes, tree.raw_left_cat_bitsets
    inner = nodes["is_leaf"] == 0
    _check_links(inner, (nodes["left"], nodes["right"]), nodes["feature_idx"], width)
    by_level = nodes[inner & (nodes["is_categorical"] != 0)]
    _require(
        bitsets.shape[1] == _BITSET_WORDS
        and (by_level["bitset_idx"] < len(bitsets)).all()
        and categorical[by_level["feature_idx"]].all()
    )


def _check_links(inner: Any, links: tuple[Any, Any], features: Any, width: int) -> None:
    children, parents = np.array(links)[:, inner], np.flatnonzero(inner)
    _require(len(inner) > 0 and ((parents < children) & (children < len(inner))).all())
    _require(((features >= 0) & (features < width))[inner].all())


def _require(holds: bool | np.bool_) -> None:
    if not holds:
        raise ValueError("a tree points outside itself")
