"""The options that commands share, each declared once."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from .._io.reading import Reading


def _crs_name(given: str | None) -> str | None:
    """Checked before any work is done."""
    if given is None:
        return None
    from .._geometry.crs import crs_name

    return crs_name(given)


Table = Annotated[
    Path,
    Argument(help="Delimited text, Parquet, Excel or a geographic file; - for standard input."),
]
Output = Annotated[Path, Option("--output", "-o", help="The file to write.")]
Verbatim = Annotated[
    bool, Option("--verbatim", help="In CSV and TSV, do not escape text that looks like a formula.")
]
Coords = Annotated[
    str | None,
    Option(
        metavar="A,B",
        help="East, north, and any date or depth. Default: lon/lat, easting/northing or x/y.",
    ),
]
Crs = Annotated[
    str | None,
    Option(callback=_crs_name, help="The coordinates' reference system, such as EPSG:28992."),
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
        help="Run on this Dask cluster, or 'local'. Tables go from Parquet to a Parquet folder.",
    ),
]
Rasters = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="A raster whose bands are features, or a folder of GeoTIFFs."),
]


@dataclass(frozen=True)
class ReadingOptions(Reading):
    decimal: Annotated[
        Literal[".", ","] | None, Option(help="The decimal mark; the other then groups thousands.")
    ] = None
    delimiter: Annotated[str | None, Option(help="The character between cells, tab or space.")] = (
        None
    )
    skip: Annotated[int | None, Option(min=0, help="The number of lines above the header.")] = None
    encoding: Annotated[str, Option(help="Of a text file, such as cp1252 or utf-16.")] = "utf-8"
    missing: Annotated[
        list[str] | None, Option(help="A further mark of a missing value, such as -9999.")
    ] = None
    sheet: Annotated[
        str | None, Option("--sheet", "--layer", help="Of a workbook or a GeoPackage.")
    ] = None


@dataclass(frozen=True)
class Roles:
    """Which columns are what, as the user gave them."""

    target: Annotated[str, Option(help="The column to predict.")]
    coords: Coords = None
    features: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Default: the other columns that suit; none for kriging."),
    ] = None
    exclude: Annotated[
        list[str] | None, Option(metavar="A,B", help="Columns that are no features.")
    ] = None
    geographic: Annotated[
        bool | None,
        Option(
            "--geographic/--planar",
            help="Whether the coordinates are degrees. Default: by their names.",
        ),
    ] = None
    crs: Crs = None


@dataclass(frozen=True)
class Modelling:
    learner: Literal["boosting", "forest", "linear", "mlp", "knn", "kriging"] = "boosting"
    method: Annotated[
        Literal["auto", "backfit", "whiten"], Option(help="How the learner is made spatial.")
    ] = "auto"
    transform: Annotated[
        Literal["log", "log1p", "sqrt", "yeo-johnson"] | None,
        Option(help="Model the target on this scale."),
    ] = None
    distribution: Annotated[
        Literal["normal", "binomial", "count", "hurdle"],
        Option(help="Successes in trials, counts, or zeros and skewed amounts."),
    ] = "normal"
    exposure: Annotated[
        str | None, Option(metavar="COLUMN", help="Each row's trials or effort.")
    ] = None
    classes: Annotated[
        bool, Option("--classes", help="The target names classes, though they look like numbers.")
    ] = False
    covariance: Covariance = None
    neighbors: Neighbors = None
    categorical: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Features that are classes, though they look like numbers."),
    ] = None
    rasters: Rasters = None


@dataclass(frozen=True)
class Summaries:
    """What predict says of each row."""

    level: Annotated[float, Option(help="The probability between lower and upper.")] = 0.95
    quantiles: Annotated[
        list[str] | None, Option(metavar="P,Q", help="Add these quantiles, such as 0.1,0.5,0.9.")
    ] = None
    above: Annotated[
        list[str] | None, Option(metavar="A,B", help="Add the chance of lying above each value.")
    ] = None
    prefix: Annotated[str, Option(help="Put before the names of the new columns.")] = ""


@dataclass(frozen=True)
class Grid:
    grid: Annotated[
        float | None,
        Option(metavar="RESOLUTION", help="The size of a map's cells. Default: the rasters'."),
    ] = None
    bounds: Annotated[str | None, Option(metavar="W,S,E,N", help="The map's edges.")] = None
    max_distance: Annotated[
        float | None, Option(help="Leave cells empty this far from the data (km for degrees).")
    ] = None
    mask: Annotated[
        Path | None, Option(metavar="FILE", help="Leave cells empty outside these polygons.")
    ] = None


@dataclass(frozen=True)
class Covariates:
    """Where predict finds the features that no table gives."""

    rasters: Rasters = None
    at: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="One value for a column, such as date=2005-06-01."),
    ] = None


@dataclass(frozen=True)
class Areas:
    areas: Annotated[
        Path | None, Option(metavar="FILE", help="Predict one value for each of these polygons.")
    ] = None
    statistic: Annotated[Literal["mean", "total"], Option(help="Of each area.")] = "mean"


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer an option for each field of the arguments that are dataclasses.

    An argument of the command's own takes the place of a field of the same name.
    """
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: each.annotation
        for name, each in own.items()
        if dataclasses.is_dataclass(each.annotation)
    }
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}
    shown = {name: each for name, each in own.items() if name not in groups}
    for parameters in fields.values():
        shown |= {name: each for name, each in parameters.items() if name not in shown}

    @functools.wraps(command)
    def call(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field: values[field] for field in fields[name]})
        command(**{name: values[name] for name in own})

    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in shown.values()])
    call.__signature__ = signature  # type: ignore[attr-defined]
    call.__annotations__ = {name: each.annotation for name, each in shown.items()}
    return call


def as_numbers(given: list[str] | None, option: str) -> list[float]:
    try:
        return [float(number) for text in given or () for number in text.split(",")]
    except ValueError:
        raise ValueError(f"{option} takes numbers with commas between them, not {given}.") from None


def remembering(reading: Reading, missing: Sequence[str] | None) -> Reading:
    """With the marks of missing values that the training table was read with."""
    return dataclasses.replace(reading, missing=[*(missing or ()), *(reading.missing or ())])
