"""The options that commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Table = Annotated[Path, Argument(help="CSV, TSV (also .gz), Parquet, GeoPackage or GeoJSON.")]
Output = Annotated[Path, Option("--output", "-o", help="The file to write.")]
Target = Annotated[str, Option(help="The column to predict.")]
Coords = Annotated[
    str | None,
    Option(metavar="A,B", help="East, north. Default: lon/lat, easting/northing or x/y."),
]
Features = Annotated[
    list[str] | None,
    Option(metavar="A,B", help="Default: the other numeric columns; none for kriging."),
]
Exclude = Annotated[list[str] | None, Option(metavar="A,B", help="Columns that are no features.")]
Geographic = Annotated[
    bool | None,
    Option(
        "--geographic/--planar",
        help="Whether the coordinates are degrees. Default: by their names.",
    ),
]
Crs = Annotated[str | None, Option(help="The coordinates' reference system, such as EPSG:28992.")]
Learner = Annotated[Literal["boosting", "forest", "linear", "mlp", "knn", "kriging"], Option()]
Method = Annotated[
    Literal["auto", "backfit", "whiten"], Option(help="How the learner is made spatial.")
]
Transform = Annotated[
    Literal["log", "log1p", "sqrt", "yeo-johnson"] | None,
    Option(help="Model the target on this scale."),
]
Covariance = Annotated[
    str | None,
    Option(
        help="Such as 'exponential' or 'matern(smoothness=1.5, nugget=0.1)'. The rest is estimated."
    ),
]
Neighbors = Annotated[
    int | None, Option(help="Neighbours of each site. Default: 30, or more for kriging.")
]
Scheduler = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Run on this Dask cluster, or 'local', from Parquet to a Parquet folder.",
    ),
]
Decimal = Annotated[
    Literal[".", ","] | None, Option(help="The decimal mark; the other then groups thousands.")
]
Delimiter = Annotated[str | None, Option(help="The character between fields.")]
Skip = Annotated[int | None, Option(min=0, help="The number of lines above the header.")]
Encoding = Annotated[Literal["utf-8", "utf-16", "latin-1"], Option()]
Missing = Annotated[
    list[str] | None, Option(help="A further mark of a missing number, such as -9999.")
]


@dataclass(frozen=True)
class Reading:
    """How a table is read."""

    decimal: str | None = None
    delimiter: str | None = None
    skip: int | None = None
    encoding: str = "utf-8"
    missing: list[str] | None = None


@dataclass(frozen=True)
class Roles:
    """Which columns are what, as the user gave them."""

    target: str
    coords: str | None = None
    features: list[str] | None = None
    exclude: list[str] | None = None
    geographic: bool | None = None
    crs: str | None = None


@dataclass(frozen=True)
class Modelling:
    learner: str = "boosting"
    method: Literal["auto", "backfit", "whiten"] = "auto"
    transform: Literal["log", "log1p", "sqrt", "yeo-johnson"] | None = None
    covariance: str | None = None
    neighbors: int | None = None
