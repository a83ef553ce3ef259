"""Any scikit-learn regressor, made spatial."""

from .estimator import SpatialRegressor

__all__ = ["SpatialRegressor"]
