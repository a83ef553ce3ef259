"""Pictures. Each function draws on `ax`, or on a new figure's axes, and returns the axes."""

from .._inputs.extras import needs

with needs("plot"):
    from ._checks import loo_calibration, reliability
    from ._covariances import correlation, likelihood_surface, loo_error, variogram, whitening
    from ._maps import prediction, samples

__all__ = [
    "correlation",
    "likelihood_surface",
    "loo_calibration",
    "loo_error",
    "prediction",
    "reliability",
    "samples",
    "variogram",
    "whitening",
]
