"""Spatial whitening, maximum likelihood and kriging on a Vecchia approximation.

Each name is imported on first use, so `Whitener` loads neither SciPy nor scikit-learn.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

_HOMES = {
    "BlockKFold": "model_selection",
    "Covariance": "covariances",
    "CovarianceFit": "fitting",
    "Exponential": "families",
    "Gaussian": "families",
    "Kriging": "kriging",
    "Matern": "families",
    "PoweredExponential": "families",
    "SpatialRegressor": "regression",
    "Spherical": "families",
    "Whitener": "whitener",
    "fit_covariance": "fitting",
    "load": "storage",
    "morans_i": "diagnostics",
    "save": "storage",
    "simulate": "simulation",
    "variogram": "diagnostics",
}

if TYPE_CHECKING:
    from .covariances import Covariance as Covariance
    from .diagnostics import morans_i as morans_i
    from .diagnostics import variogram as variogram
    from .families import Exponential as Exponential
    from .families import Gaussian as Gaussian
    from .families import Matern as Matern
    from .families import PoweredExponential as PoweredExponential
    from .families import Spherical as Spherical
    from .fitting import CovarianceFit as CovarianceFit
    from .fitting import fit_covariance as fit_covariance
    from .kriging import Kriging as Kriging
    from .model_selection import BlockKFold as BlockKFold
    from .regression import SpatialRegressor as SpatialRegressor
    from .simulation import simulate as simulate
    from .storage import load as load
    from .storage import save as save
    from .whitener import Whitener as Whitener
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name in ("plot", "dask"):
            return importlib.import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)

    def __dir__() -> list[str]:
        return [*_HOMES, "__version__"]
