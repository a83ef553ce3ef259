"""Each command's arguments. The work is done in the modules that they import."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from .. import __version__
from .._inputs.extras import needs
from . import options as o
from .options import Modelling, Reading, Roles

app = Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"geowhiten {__version__}")
        raise Exit


@app.callback()
def _start(version: Annotated[bool, Option("--version", callback=_show_version)] = False) -> None:
    """Machine learning and kriging for tables whose rows have locations."""


@app.command()
def demo(
    report: Annotated[Path, Option(help="The report to write.")] = Path("geowhiten-demo.html"),
) -> None:
    """Compare plain and spatial boosting on simulated data."""
    with needs("cli"):
        from . import fitting
    fitting.demo(report)


@app.command()
def fit(
    table: o.Table,
    target: o.Target,
    output: o.Output,
    report: Annotated[Path | None, Option(help="Also validate, and write this HTML file.")] = None,
    coords: o.Coords = None,
    features: o.Features = None,
    exclude: o.Exclude = None,
    geographic: o.Geographic = None,
    crs: o.Crs = None,
    learner: o.Learner = "boosting",
    method: o.Method = "auto",
    transform: o.Transform = None,
    covariance: o.Covariance = None,
    neighbors: o.Neighbors = None,
    decimal: o.Decimal = None,
    delimiter: o.Delimiter = None,
    skip: o.Skip = None,
    encoding: o.Encoding = "utf-8",
    missing: o.Missing = None,
) -> None:
    """Fit a spatial model to a table and save it."""
    with needs("cli"):
        from . import fitting
    reading = Reading(decimal, delimiter, skip, encoding, missing)
    roles = Roles(target, coords, features, exclude, geographic, crs)
    fitting.fit(
        table,
        reading,
        roles,
        Modelling(learner, method, transform, covariance, neighbors),
        output,
        report,
    )


@app.command()
def predict(
    model: Annotated[Path, Argument(help="A file from fit.")],
    output: o.Output,
    table: Annotated[
        Path | None, Argument(help="The rows to predict, unless --grid is given.")
    ] = None,
    level: Annotated[float, Option(help="The probability between lower and upper.")] = 0.95,
    prefix: Annotated[str, Option(help="Put before the names of the new columns.")] = "",
    coords: o.Coords = None,
    grid: Annotated[
        float | None, Option(metavar="RESOLUTION", help="Write a GeoTIFF with cells of this size.")
    ] = None,
    bounds: Annotated[
        str | None, Option(metavar="W,S,E,N", help="The grid's edges. Default: the data's.")
    ] = None,
    max_distance: Annotated[
        float | None, Option(help="Leave cells empty this far from the data (km for degrees).")
    ] = None,
    crs: o.Crs = None,
    trust: Annotated[
        list[str] | None, Option(help="A type that the model's learner may use.")
    ] = None,
    scheduler: o.Scheduler = None,
    decimal: o.Decimal = None,
    delimiter: o.Delimiter = None,
    skip: o.Skip = None,
    encoding: o.Encoding = "utf-8",
    missing: o.Missing = None,
) -> None:
    """Add predictions to a table, or write a map."""
    with needs("cli"):
        from . import predicting
    if table is None and grid is not None:
        predicting.write_map(model, trust, output, grid, bounds, max_distance, crs)
    elif table is not None and (grid, bounds, max_distance) == (None, None, None):
        reading = Reading(decimal, delimiter, skip, encoding, missing)
        predicting.predict(
            model, trust, table, reading, output, coords, crs, level, prefix, scheduler
        )
    else:
        raise ValueError("Give either a TABLE, or --grid with its --bounds and --max-distance.")


@app.command()
def validate(
    table: o.Table,
    target: o.Target,
    json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
    folds: int = 5,
    block_size: Annotated[
        float | None, Option(help="The side of a block (km for degrees).")
    ] = None,
    coords: o.Coords = None,
    features: o.Features = None,
    exclude: o.Exclude = None,
    geographic: o.Geographic = None,
    learner: o.Learner = "boosting",
    method: o.Method = "auto",
    transform: o.Transform = None,
    covariance: o.Covariance = None,
    neighbors: o.Neighbors = None,
    decimal: o.Decimal = None,
    delimiter: o.Delimiter = None,
    skip: o.Skip = None,
    encoding: o.Encoding = "utf-8",
    missing: o.Missing = None,
) -> None:
    """Compare plain and spatial models on held-out blocks."""
    with needs("cli"):
        from . import fitting
    reading = Reading(decimal, delimiter, skip, encoding, missing)
    roles = Roles(target, coords, features, exclude, geographic)
    modelling = Modelling(learner, method, transform, covariance, neighbors)
    fitting.validate(table, reading, roles, modelling, folds, block_size, json)


@app.command()
def whiten(
    table: o.Table,
    output: o.Output,
    target: Annotated[
        str | None, Option(help="For training rows. Writes a recipe beside the output.")
    ] = None,
    recipe: Annotated[Path | None, Option(help="For new rows: the training rows' recipe.")] = None,
    coords: o.Coords = None,
    features: o.Features = None,
    exclude: o.Exclude = None,
    geographic: o.Geographic = None,
    covariance: o.Covariance = None,
    neighbors: o.Neighbors = None,
    scheduler: o.Scheduler = None,
    decimal: o.Decimal = None,
    delimiter: o.Delimiter = None,
    skip: o.Skip = None,
    encoding: o.Encoding = "utf-8",
    missing: o.Missing = None,
) -> None:
    """Centre and whiten a table for an outside learner."""
    with needs("cli"):
        from . import whitening
    reading = Reading(decimal, delimiter, skip, encoding, missing)
    if target is not None and recipe is None:
        roles = Roles(target, coords, features, exclude, geographic)
        whitening.whiten_training(table, reading, roles, covariance, neighbors, output, scheduler)
    elif recipe is not None and {
        *map(bool, (target, features, exclude, covariance, neighbors))
    } == {False}:
        whitening.whiten_new(table, reading, coords, recipe, output, scheduler)
    else:
        raise ValueError("Give either --target for training rows, or only --recipe for new rows.")


@app.command()
def recorrelate(
    table: Annotated[Path, Argument(help="The learner's predictions for whitened new rows.")],
    recipe: Annotated[Path, Option(help="The recipe that whiten wrote.")],
    output: o.Output,
    column: Annotated[str, Option(help="The column of predictions.")] = "prediction",
    sites: Annotated[
        Path | None, Option(help="The same rows with their coordinates, if TABLE has none.")
    ] = None,
    coords: o.Coords = None,
    scheduler: o.Scheduler = None,
    decimal: o.Decimal = None,
    delimiter: o.Delimiter = None,
    skip: o.Skip = None,
    encoding: o.Encoding = "utf-8",
    missing: o.Missing = None,
) -> None:
    """Turn a learner's whitened predictions into real ones."""
    with needs("cli"):
        from . import whitening
    reading = Reading(decimal, delimiter, skip, encoding, missing)
    whitening.recorrelate(table, reading, coords, recipe, column, sites, output, scheduler)
