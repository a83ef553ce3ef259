"""Regular grids of targets."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._geometry.space import Space, map_coordinates
from .._inputs import limits
from .._inputs.checks import Reals, as_number, as_positive
from .._inputs.extras import needs
from .._vecchia.sources import nearest_distance
from .field import chunks

if TYPE_CHECKING:
    from xarray import Dataset


def predict_on_grid(
    predict: Callable[[Reals], tuple[Reals, Reals]],
    space: Space,
    coords: Reals,
    resolution: float | Sequence[float],
    bounds: Sequence[float] | None,
    max_distance: float | None,
    crs: object,
    threads: int,
) -> Dataset:
    """A north-up map of `predict(coords)`, which gives a mean and a standard deviation.

    `coords` are the training coordinates, in the user's column order as `predict` takes them.
    """
    with needs("grid"):
        import xarray

    if coords.shape[1] != 2:
        raise ValueError(f"A grid needs two coordinates, but the model has {coords.shape[1]}.")
    east, north, steps = _cell_centres(map_coordinates(space, coords), resolution, bounds)
    distance = None if max_distance is None else nearest_distance(space.embed(coords), threads)
    reach = math.inf if max_distance is None else as_number(max_distance, "max_distance", 0)

    maps = np.full((2, len(north) * len(east)), np.nan)
    for part in chunks(maps.shape[1], 32):
        cells = np.arange(*part.indices(maps.shape[1]))
        points = np.column_stack([east[cells % len(east)], north[cells // len(east)]])
        # The last row of a global grid may overhang the pole.
        near = ~(
            space.geographic & (np.abs(np.abs(points[:, 1]) - 90 - steps[1] / 2) < steps[1] / 2)
        )
        points, cells = points[near][:, space.columns], cells[near]
        if distance is not None:
            near = distance(space.embed(points)) <= reach
            points, cells = points[near], cells[near]
        if len(cells):
            maps[:, cells] = predict(points)

    x, y = space.map_names()
    crs = "EPSG:4326" if crs is None and space.geographic else crs
    mean, std = maps.reshape(2, len(north), len(east))
    return xarray.Dataset(
        {"mean": ((y, x), mean), "std": ((y, x), std)},
        coords={y: north, x: east},
        attrs={"resolution": steps} | ({} if crs is None else {"crs": str(crs)}),
    )


def _cell_centres(
    coords: Reals, resolution: float | Sequence[float], bounds: Sequence[float] | None
) -> tuple[Reals, Reals, list[float]]:
    steps = [as_positive(step, "resolution") for step in np.ravel(resolution)]
    edges = [*coords.min(axis=0), *coords.max(axis=0)] if bounds is None else list(bounds)
    if len(steps) not in (1, 2) or len(edges) != 4:
        raise ValueError(
            "resolution is one number or two, and bounds is (west, south, east, north)."
        )
    steps = [steps[0], steps[-1]]
    west, south, east, north = (as_number(edge, "bounds") for edge in edges)
    if east < west or north < south:
        raise ValueError(f"bounds must be (west, south, east, north), not {bounds}.")
    sizes = np.ceil(np.array([east - west, north - south]) / steps - 1e-6).clip(1, 1e100)
    if sizes.prod() > limits.GRID_CELLS:
        raise ValueError(
            f"The grid would have {sizes.prod():.3g} cells, past the limit of "
            f"{limits.GRID_CELLS:,}. The resolution is in the units of the coordinates."
        )
    columns, rows = (np.arange(size) + 0.5 for size in sizes)
    return west + steps[0] * columns, north - steps[1] * rows, steps
