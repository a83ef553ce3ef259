"""Models as JSON, with their arrays and learners set aside.

The names below, and the fields of each record, are the file format. To change one, raise FORMAT
and migrate the JSON of older files before it is decoded.
"""

from __future__ import annotations

import dataclasses
import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from .._covariance.base import Covariance
from .._covariance.families import FAMILIES

# Each model's module, and the attributes that it keeps beside its parameters.
_COLUMNS = ("n_features_in_", "feature_names_in_", "coords_", "crs_", "_coords")
MODELS = {
    "Whitener": (
        "_vecchia.whitener",
        ("n_neighbors", "n_jobs", "_covariance", "_space", "_sites", "_ordering"),
    ),
    "Kriging": ("_models.kriging", (*_COLUMNS, "fit_", "_positions", "_field")),
    "SpatialRegressor": (
        "_models.regressor",
        (
            *_COLUMNS,
            "method_weights_",
            "morans_i_",
            "notes_",
            "_layout",
            "_members",
            "_calibration",
        ),
    ),
}
_WITH_ATTRIBUTES = MODELS | {"Boosting": ("_models.boosting", ("encoders_", "empty_", "model_"))}

# Records are rebuilt by their constructors. Modules are imported only when a file needs them.
_RECORDS = {
    "Basis": "_inference.trend",
    "Calibration": "_prediction.calibration",
    "CovarianceFit": "_inference.result",
    "Field": "_prediction.field",
    "Graph": "_vecchia.operator",
    "Kriged": "_models.members",
    "Layout": "_models.layout",
    "Observations": "_inference.fit",
    "Ordering": "_vecchia.operator",
    "Space": "_geometry.space",
    "Sum": "_covariance.base",
    "Transform": "_responses.transforms",
    "Trend": "_inference.trend",
    "Whitened": "_models.members",
    "Whiteness": "_models.regressor",
}
_RECORDS |= {name: module for name, (module, _) in _WITH_ATTRIBUTES.items()}
_RECORDS |= dict.fromkeys(FAMILIES, "_covariance.families")


def _find(name: str) -> Any:
    return getattr(importlib.import_module(f"..{_RECORDS[name]}", __package__), name)


class Encoder:
    def __init__(self) -> None:
        self.arrays: list[Any] = []
        self.learners: list[Any] = []

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if type(value) in (list, range):
            return [self.encode(item) for item in value]
        if type(value) is tuple:
            return {"tuple": self.encode(list(value))}
        if type(value) is dict:
            return {"dict": [self.encode(list(pair)) for pair in value.items()]}
        if isinstance(value, np.ndarray):
            if value.dtype.kind in "OU":
                return {"names": value.tolist()}
            return {"array": _number(value, self.arrays)}
        name = type(value).__name__
        if name in _RECORDS and type(value) is _find(name):
            return {"type": name} | self._record(name, value)
        if hasattr(value, "fit") or hasattr(value, "predict"):
            return {"learner": _number(value, self.learners)}
        raise TypeError(f"A {name} cannot be saved.")

    def _record(self, name: str, value: Any) -> dict[str, Any]:
        if dataclasses.is_dataclass(value):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        elif isinstance(value, tuple):
            fields = value._asdict()  # type: ignore[attr-defined]
        elif isinstance(value, Covariance):
            fields = value.get_params(deep=False)
        else:
            fields = {} if name == "Whitener" else _settings(value)
        record = {"fields": {key: self.encode(item) for key, item in fields.items()}}
        if name == "SpatialRegressor":
            from .learners import dumps

            dumps([value.estimator, value.estimators_[:1]] if value.estimator is not None else [])
            value._calibrated()  # may cost more fits, so a learner is refused first
        if name in _WITH_ATTRIBUTES:
            kept = (key for key in _WITH_ATTRIBUTES[name][1] if key in vars(value))
            record["state"] = {key: self.encode(vars(value)[key]) for key in kept}
        return record


def _settings(estimator: Any) -> dict[str, Any]:
    """Its parameters, less callbacks and generators, which only a new fit would use."""
    from sklearn.utils.validation import check_is_fitted

    check_is_fitted(estimator)
    settings: dict[str, Any] = estimator.get_params(deep=False)
    if callable(settings.get("verbose")):
        settings["verbose"] = 0
    if not isinstance(settings["random_state"], int | np.integer):
        settings["random_state"] = None
    if not isinstance(settings.get("coords", ""), str | int | tuple):
        settings["coords"] = list(settings["coords"])
    return settings


def _number(value: Any, among: list[Any]) -> int:
    """Its place in the list, so that what is shared is stored once."""
    if not any(item is value for item in among):
        among.append(value)
    return next(number for number, item in enumerate(among) if item is value)


class Decoder:
    def __init__(self, read_array: Callable[[int], Any], learners: list[Any]) -> None:
        self.read_array, self.learners = functools.cache(read_array), learners

    def decode(self, node: Any) -> Any:
        match node:
            case list():
                return [self.decode(item) for item in node]
            case {"tuple": items}:
                return tuple(self.decode(items))
            case {"dict": pairs}:
                return dict(self.decode(pairs))
            case {"names": names}:
                return np.array(names, dtype=object)
            case {"array": number}:
                return self.read_array(number)
            case {"learner": number}:
                return self.learners[number]
            case dict():
                return self._record(node["type"], node["fields"], node.get("state", {}))
        return node

    def _record(self, name: str, fields: dict[str, Any], state: dict[str, Any]) -> Any:
        kind, arguments = _find(name), {key: self.decode(item) for key, item in fields.items()}
        value = kind.__new__(kind) if name == "Whitener" else kind(**arguments)
        for key in _WITH_ATTRIBUTES.get(name, ("", ()))[1]:
            if key in state:
                setattr(value, key, self.decode(state[key]))
        if name == "Whitener":
            value._solve(value._covariance)  # faster than reading the weights
        return value
