"""Deciding, from the training table, how a model reads every table."""

from __future__ import annotations

from dataclasses import replace

from .._covariance.base import Covariance
from .._geometry.coordinates import Coords, find_coords
from .._geometry.space import Geographic, Space
from .._inference.trend import Basis
from .._inputs import frames
from .._inputs.checks import Reals, Table, column_names, require_finite
from .._inputs.columns import Encoded
from .layout import Inputs, Layout
from .terms import make_terms

# Beyond this, or a fifth of the rows, the trend beside a learner takes principal components.
MOST_TREND_COLUMNS = 64
MOST_CLASS_COLUMNS = 200  # in a trend that stands alone; each row costs their square


def read_training(
    table: Table,
    y: Reals,
    coords: Coords,
    geographic: Geographic,
    template: Covariance | None,
    *,
    beside_learner: bool,
) -> tuple[Layout, Inputs]:
    """A trend that is `beside_learner` takes gaps and any number of columns."""
    positions = find_coords(coords, table, unnamed=2 if beside_learner else None)
    encoded, columns = Encoded.of(table, numbers=positions)
    space = _read_space(table, Encoded(encoded, columns), positions, geographic, template)
    layout = Layout(columns, frames.library_of(table), positions, space, [])
    if beside_learner:
        most = min(MOST_TREND_COLUMNS, len(table) // 5)
        slopes = sum(columns[position].kind in ("number", "date") for position in layout.features)
        terms = make_terms(columns, layout.features, encoded, y, max(most - slopes, most // 4))
        layout = replace(layout, terms=terms)
        layout = replace(layout, basis=Basis.of(layout.trend(encoded), intercept=False, most=most))
    else:
        most = min(MOST_CLASS_COLUMNS, len(table) // 2)
        layout = replace(layout, terms=make_terms(columns, layout.features, encoded, y, most))
    return layout, layout.inputs(table, encoded)


def _read_space(
    table: Table,
    encoded: Encoded,
    positions: list[int],
    geographic: Geographic,
    template: Covariance | None,
) -> Space:
    coords, labels = encoded.values.take(positions, axis=1), frames.labels(table, positions)
    require_finite(coords, "X", labels)
    layered = any(encoded.columns[position].kind == "date" for position in positions[2:])
    recorded = "auto" if template is None else template.geographic
    return Space.read(
        coords, geographic, recorded, labels if column_names(table) else None, layered
    )[0]
