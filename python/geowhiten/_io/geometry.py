"""Shapes in an Arrow table: a column of WKB, which the metadata describes as GeoParquet does."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .._geometry.crs import as_crs, crs_name
from .._inputs.checks import Reals
from .._inputs.extras import needs


class Geometry(NamedTuple):
    column: str
    crs: str | None

    @classmethod
    def of(cls, table: Any) -> Geometry | None:
        described = json.loads((table.schema.metadata or {}).get(b"geo", "{}"))
        if (column := described.get("primary_column")) not in table.column_names:
            return None
        details = described["columns"][column]
        if details.get("encoding") != "WKB":
            return None
        crs = details.get("crs", "EPSG:4326")  # absent means degrees, and null means unknown
        return cls(column, crs_name(crs) if crs else None)

    def describe(self, table: Any) -> Any:
        """The table with the metadata that says which column holds its shapes."""
        crs = as_crs(self.crs).to_json_dict() if self.crs else None
        details: dict[str, Any] = {"encoding": "WKB", "geometry_types": [], "crs": crs}
        geo = {"version": "1.0.0", "primary_column": self.column, "columns": {self.column: details}}
        return table.replace_schema_metadata({"geo": json.dumps(geo)})

    def points(self, table: Any) -> Reals | None:
        """(rows, 2) East and north, NaN without a shape. None if there are lines or areas."""
        shapes = self._shapes(table)
        if (_shapely().get_num_coordinates(shapes) > 1).any():
            return None
        return np.asarray(_shapely().bounds(shapes)[:, :2])

    def is_flat_points(self, table: Any) -> bool:
        """Whether two coordinates say all that the shapes do."""
        return self.points(table) is not None and not _shapely().has_z(self._shapes(table)).any()

    def as_text(self, table: Any) -> Any:
        text = pa.array(_shapely().to_wkt(self._shapes(table), rounding_precision=-1), pa.string())
        return table.set_column(table.column_names.index(self.column), self.column, text)

    def _shapes(self, table: Any) -> Any:
        return _shapely().from_wkb(table[self.column].to_numpy())


def points_as_wkb(points: Reals) -> Any:
    shapes = _shapely().to_wkb(_shapely().points(points))
    return pa.array(shapes, pa.binary(), mask=np.isnan(points).any(axis=1))


def unused_name(name: str, table: Any) -> str:
    while name in map(str.lower, table.column_names):
        name += "_"
    return name


def _shapely() -> Any:
    with needs("geo"):
        import shapely
    return shapely
