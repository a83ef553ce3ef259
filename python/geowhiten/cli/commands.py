"""Each command's arguments. The work is done in the modules that they import."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from .. import __version__
from .._inputs.extras import needs
from . import options as o
from .options import (
    Areas,
    Covariates,
    Grid,
    Modelling,
    ReadingOptions,
    Roles,
    Summaries,
    with_groups,
)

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
@with_groups
def fit(
    table: o.Table,
    output: o.Output,
    roles: Roles,
    modelling: Modelling,
    reading: ReadingOptions,
    report: Annotated[Path | None, Option(help="Also validate, and write this HTML file.")] = None,
) -> None:
    """Fit a spatial model to a table and save it."""
    with needs("cli"):
        from . import fitting
    fitting.fit(table, reading, roles, modelling, output, report)


@app.command()
@with_groups
def predict(
    model: Annotated[Path, Argument(help="A file from fit.")],
    output: o.Output,
    summaries: Summaries,
    covariates: Covariates,
    cells: Grid,
    areas: Areas,
    reading: ReadingOptions,
    table: Annotated[
        Path | None, Argument(help="The rows to predict. A map or --areas needs none.")
    ] = None,
    coords: o.Coords = None,
    crs: o.Crs = None,
    exposure: Annotated[
        str | None, Option(metavar="COLUMN", help="Each row's trials or effort. Default: 1.")
    ] = None,
    trust: Annotated[
        list[str] | None, Option(help="A type that the model's learner may use.")
    ] = None,
    scheduler: o.Scheduler = None,
    verbatim: o.Verbatim = False,
) -> None:
    """Add predictions to a table, write a map, or sum up areas."""
    with needs("cli"):
        from . import mapping, predicting
    _require_one_job(table, cells, areas, covariates)
    if exposure is not None and table is None:
        raise ValueError("--exposure names a column of a TABLE; maps and areas are per unit.")
    request = predicting.Request(model, trust, crs, reading, covariates, summaries, scheduler)
    if table is not None:
        predicting.predict(request, table, coords, exposure, _destination(output, verbatim))
    elif areas.areas is not None:
        mapping.write_areas(request, areas, cells.grid, _destination(output, verbatim))
    else:
        mapping.write_map(request, cells, output)


def _require_one_job(table: Path | None, cells: Grid, areas: Areas, covariates: Covariates) -> None:
    if areas.areas is None and areas != Areas():
        raise ValueError("--statistic goes with --areas.")
    if table is not None:
        clear = cells == Grid() and areas.areas is None
    elif areas.areas is not None:
        clear = cells == Grid(cells.grid)
    else:
        clear = cells.grid is not None or bool(covariates.rasters)
    if not clear:
        raise ValueError(
            "Give either a TABLE; or --areas; or, for a map, --grid or --rasters with any --mask, "
            "--bounds and --max-distance."
        )


@app.command()
@with_groups
def validate(
    table: o.Table,
    roles: Roles,
    modelling: Modelling,
    reading: ReadingOptions,
    summaries: Summaries,
    json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
    folds: int = 5,
    block_size: Annotated[
        float | None, Option(help="The side of a block (km for degrees).")
    ] = None,
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Write the rows with their held-out predictions.")
    ] = None,
    verbatim: o.Verbatim = False,
) -> None:
    """Compare plain and spatial models on held-out blocks."""
    with needs("cli"):
        from . import validating
    output = None if predictions is None else _destination(predictions, verbatim)
    blocks = folds, block_size
    validating.validate(table, reading, roles, modelling, blocks, json, output, summaries)


@app.command()
@with_groups
def whiten(
    table: o.Table,
    output: o.Output,
    roles: Roles,
    reading: ReadingOptions,
    target: Annotated[
        str | None, Option(help="For training rows. Writes a recipe beside the output.")
    ] = None,
    recipe: Annotated[Path | None, Option(help="For new rows: the training rows' recipe.")] = None,
    covariance: o.Covariance = None,
    neighbors: o.Neighbors = None,
    scheduler: o.Scheduler = None,
    verbatim: o.Verbatim = False,
) -> None:
    """Centre and whiten a table for an outside learner."""
    with needs("cli"):
        from . import whitening
    white = _destination(output, verbatim)
    if target is not None and recipe is None:
        whitening.whiten_training(table, reading, roles, covariance, neighbors, white, scheduler)
    elif recipe and not any(
        [target, roles.features, roles.exclude, roles.crs, covariance, neighbors]
    ):
        whitening.whiten_new(table, reading, roles.coords, recipe, white, scheduler)
    else:
        raise ValueError("Give either --target for training rows, or only --recipe for new rows.")


@app.command()
@with_groups
def recorrelate(
    table: Annotated[Path, Argument(help="The learner's predictions for whitened new rows.")],
    recipe: Annotated[Path, Option(help="The recipe that whiten wrote.")],
    output: o.Output,
    reading: ReadingOptions,
    column: Annotated[str, Option(help="The column of predictions.")] = "prediction",
    sites: Annotated[
        Path | None, Option(help="The same rows with their coordinates, if TABLE has none.")
    ] = None,
    coords: o.Coords = None,
    scheduler: o.Scheduler = None,
    verbatim: o.Verbatim = False,
) -> None:
    """Turn a learner's whitened predictions into real ones."""
    with needs("cli"):
        from . import whitening
    real = _destination(output, verbatim)
    whitening.recorrelate(table, reading, coords, recipe, column, sites, real, scheduler)


def _destination(output: Path, verbatim: bool) -> Any:
    from .._io.destination import Destination

    return Destination(output, verbatim)
