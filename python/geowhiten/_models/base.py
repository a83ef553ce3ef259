"""What every fitted model has: its columns, its space, a reference system and notes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from .._geometry.space import Geographic, Space
from .._inputs.checks import Reals, Table
from .._inputs.columns import Column
from .._inputs.estimators import as_new_table, as_training_table
from .._inputs.threads import count_threads
from .._prediction.maps import predict_on_grid
from .._prediction.predictive import Predictive
from .layout import Inputs, Layout

if TYPE_CHECKING:
    from xarray import Dataset


class SpatialModel(BaseEstimator):  # type: ignore[misc]
    """The base of the estimators.

    Attributes
    ----------
    coords_ : list
        The coordinates' names, or their positions in a plain array.
    columns_ : list
        For each column of X its `name` and its `kind`: "number", "class", "date" or "other".
    crs_ : str or None
        The reference system of the coordinates, if it is known.
    missing_ : list of str
        The marks of a missing value with which the command line read the training table.
    notes_ : list of str
        What the fit did that deserves attention.
    training_coords_, training_response_ : ndarray of shape (n, d) and (n,)
    """

    geographic: Geographic
    n_jobs: int | None
    _layout: Layout

    @property
    def columns_(self) -> list[Column]:
        return self._layout.columns

    @property
    def space_(self) -> Space:
        return self._layout.space

    @property
    def coords_(self) -> list[str | int]:
        return [self.columns_[position].name for position in self._layout.coords]

    @property
    def n_features_in_(self) -> int:
        return len(self.columns_)

    @property
    def feature_names_in_(self) -> np.ndarray[Any, Any]:
        if not isinstance(self.columns_[0].name, str):
            raise AttributeError("The model was fitted without column names.")
        return np.array([column.name for column in self.columns_], dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return "_layout" in vars(self)

    def predict_grid(
        self,
        resolution: float | Sequence[float],
        *,
        bounds: Sequence[float] | None = None,
        max_distance: float | None = None,
        crs: object = None,
    ) -> Dataset:
        """A north-up map with the variables "mean" and "std", at the centres of its cells.

        Parameters
        ----------
        resolution : float or (float, float)
            The cells' width and height, in the units of the coordinates.
        bounds : (west, south, east, north), optional
            The outer edges; by default those of the data. Cells start at the north-west corner.
        max_distance : float, optional
            Cells farther than this from every row are NaN. Kilometres for longitude and latitude.
        crs : str, optional
            Recorded in the attribute "crs". The default is `crs_`.
        """
        check_is_fitted(self)
        layout = self._layout
        if layout.features:
            raise ValueError("A grid has no values for the trend's columns; use predict instead.")

        def predict(coords: Reals) -> Any:
            return self._map_layers(layout.read(coords[:, np.argsort(layout.coords)]))

        extent = resolution, bounds, max_distance, self.crs_ if crs is None else crs
        return predict_on_grid(predict, layout.space, self.training_coords_, *extent, self._threads)

    def _map_layers(self, inputs: Inputs) -> tuple[Reals, ...]:
        """What a map shows of these rows."""
        raise NotImplementedError

    def _begin_fit(self, X: Table) -> Table:
        self.__dict__.pop("_layout", None)
        return as_training_table(X)

    def _end_fit(self, layout: Layout, inputs: Inputs, y: Reals, notes: list[str]) -> None:
        self.training_coords_: Reals = inputs.encoded.take(layout.coords, axis=1)
        self.training_response_ = y
        self.crs_: str | None = None
        self.missing_: list[str] = []
        self.notes_ = notes
        self._layout = layout

    def _read(self, X: Table) -> Inputs:
        if "_layout" not in vars(self):  # the check itself is slower than one prediction
            check_is_fitted(self)
        return self._layout.read(as_new_table(self, X))

    @property
    def _threads(self) -> int:
        return count_threads(self.n_jobs)


class NumericModel(RegressorMixin, SpatialModel):  # type: ignore[misc]
    """A model of a numeric response. Every prediction is read from one distribution."""

    def predict_distribution(self, X: Table, *, latent: bool = False) -> Predictive:
        """The distribution of a new observation in each row, computed once for many questions.

        It has the methods `mean`, `std`, `quantiles`, `interval` and `exceedance`. With `latent`
        it is that of the field, without the noise of an observation.
        """
        return self._distribution(self._read(X), spread=True, latent=latent)

    def predict(self, X: Table, *, return_std: bool = False, latent: bool = False) -> Any:
        """The mean (t,), and with `return_std` the standard deviation of a new observation too."""
        found = self._distribution(self._read(X), spread=return_std, latent=latent)
        return (found.mean(), found.std()) if return_std else found.mean()

    def predict_interval(self, X: Table, *, level: float = 0.95, latent: bool = False) -> Reals:
        """(t, 2) The central interval that holds a new observation with this probability."""
        return self.predict_distribution(X, latent=latent).interval(level)

    def predict_quantiles(self, X: Table, quantiles: Table, *, latent: bool = False) -> Reals:
        """(t, q) The values below which a new observation falls with each probability."""
        return self.predict_distribution(X, latent=latent).quantiles(quantiles)

    def predict_exceedance(self, X: Table, threshold: Table, *, latent: bool = False) -> Reals:
        """(t,) The chance that a new observation lies above `threshold`."""
        return self.predict_distribution(X, latent=latent).exceedance(threshold)

    def residuals(self) -> Reals:
        """(n,) What the trend leaves of the training response, which `covariance_` describes."""
        raise NotImplementedError

    def _distribution(self, inputs: Inputs, spread: bool, latent: bool) -> Predictive:
        """Without `spread`, only its mean will be asked for."""
        raise NotImplementedError

    def _map_layers(self, inputs: Inputs) -> tuple[Reals, ...]:
        found = self._distribution(inputs, spread=True, latent=False)
        return found.mean(), found.std()
