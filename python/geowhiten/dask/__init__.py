"""Whitening, fitting and prediction on a Dask cluster. See docs/dask.md.

From the bottom up: cluster, partitions, tiling, halos, new_rows, whitener, fitting, prediction.
"""

from .._inputs.extras import needs

with needs("dask"):
    from .fitting import fit_covariance
    from .prediction import predict, predict_proba
    from .whitener import Whitener, whiten

__all__ = ["Whitener", "fit_covariance", "predict", "predict_proba", "whiten"]
