"""The commands fit, validate and demo."""

from __future__ import annotations

import json
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._covariance.base import as_template
from .._covariance.families import Exponential
from .._inputs.columns import describe_column
from .._inputs.dates import as_timestamps
from .._io.files import check_outputs, replacing
from .._io.kinds import holds_dates, near_twins
from .._io.reading import Reading
from .._io.source import Source
from .._models.kriging import Kriging
from .._models.validation import LABELS, Data, Scores, cross_validate, held_out, score
from .._storage import save
from .._vecchia.simulation import simulate
from .columns import Columns, mentioned
from .console import naming_file_rows, progress, renumbered, say
from .covariance_text import parse_covariance
from .covariates import TrainingBands, raster_paths
from .models import make_learner, make_model
from .options import Modelling, Roles

FOLDS = 5
REPORT_ROWS = 20_000  # the most that a report's validation refits


def fit(
    table: Path,
    reading: Reading,
    roles: Roles,
    modelling: Modelling,
    output: Path,
    report: Path | None,
) -> None:
    check_outputs([output, report], [table, *raster_paths(modelling.rasters)])
    data, crs, notes = _read(table, reading, roles, modelling)
    model = _fit(data, modelling)
    model.crs_, model.missing_ = crs, list(reading.missing or ())
    print(
        renumbered(str(model.fit_), data.X.index)
        if isinstance(model, Kriging)
        else _describe(model)
    )
    with ExitStack() as files:
        save(model, files.enter_context(replacing(output)))
        if report:
            scores = _validate_for_report(data, modelling, notes)
            scratch = files.enter_context(replacing(report))
            _write_report(scratch, table.name, data, modelling, model, scores, notes)
    say(f"Wrote {output}" + (f" and {report}" if report else ""))


def validate(
    table: Path,
    reading: Reading,
    roles: Roles,
    modelling: Modelling,
    folds: int,
    block_size: float | None,
    as_json: bool,
) -> None:
    data = _read(table, reading, roles, modelling)[0]
    scores = _validate(data, modelling, folds, block_size)
    print(json.dumps(scores, indent=2) if as_json else _tabulate(scores))


def demo(report: Path) -> None:
    check_outputs([report], [])
    X = pd.DataFrame(np.random.default_rng(0).random((4_000, 4)) * [100, 100, 1, 1])
    X.columns = ["x", "y", "rain", "slope"]
    field = Exponential(length_scale=15, variance=9, nugget=0.25)
    y = 3 * np.sin(6 * X.rain) + 4 * X.slope**2 + simulate(X[["x", "y"]], field, random_state=0)
    data = Data(X, y.rename("yield"), ["x", "y"], geographic=False)
    say("Simulated 4,000 sites with two features, a spatial field and noise.")
    train, test = map(data.take, data.blocks(FOLDS, 5)[0])
    model = _fit(train, Modelling())
    scores = score(held_out(model, None, train, test))
    print(_tabulate(scores))
    with replacing(report) as scratch:
        _write_report(scratch, "simulated data", train, Modelling(), model, scores, [])
    say(f"Wrote {report}")


def _read(
    table: Path, reading: Reading, roles: Roles, modelling: Modelling
) -> tuple[Data, str | None, list[str]]:
    """The usable rows, indexed by their places in the file; their CRS; and notes on the rest."""
    recorded = as_template(parse_covariance(modelling.covariance))[1]
    kriging = modelling.learner == "kriging"
    bands = TrainingBands.choose(modelling.rasters, roles, modelling.categorical)
    roles = bands.roles
    source = Source(table, reading, mentioned(roles.target, roles.coords, roles.features))
    rows = source.read()
    usual = [] if kriging or bands.rasters else ["number", "class", "date"]
    columns = Columns.choose(source, rows, roles, recorded, usual, bands.categorical, bands.kinds)
    kinds = {
        i: "date" if holds_dates(rows.column(i), source.numbers) else "number"
        for i in columns.coords
    } | columns.features
    X = _frame(source, rows, kinds, modelling)
    crs = bands.add_to(X, columns.crs, columns.geographic)
    y = pd.Series(source.matrix(rows, [columns.target])[:, 0], name=source.names[columns.target])
    coords = list(X.columns[: len(columns.coords)])
    # Kriging fills no gaps, but a missing class is a class of its own.
    needed = [name for name in X if kriging and X[name].dtype != "category"] or coords
    usable = y.notna() & X[needed].notna().all(axis=1)
    lacking = (
        "a target or coordinates" if needed == coords else "a target, coordinates or a feature"
    )
    note = f"{len(y) - usable.sum():,} of {len(y):,} rows lack {lacking} and are left out."
    if not usable.any():
        raise ValueError(f"There is nothing to fit: {note}")
    say(f"Rows: {len(y):,}" if usable.all() else note)
    data = Data(X[usable], y[usable], coords, columns.geographic)
    return data, crs, [] if usable.all() else [note]


def _frame(source: Source, rows: Any, kinds: dict[int, str], modelling: Modelling) -> pd.DataFrame:
    named = {source.names[position]: kind for position, kind in kinds.items()}
    X = source.frame(rows, dict(zip(named, kinds, strict=True)), named)
    for name, kind in named.items():
        if kind == "class":
            X[name] = X[name].astype("category")
            if twins := near_twins(X[name].cat.categories):
                warnings.warn(f"In column {name!r}, {twins} count as two classes.", stacklevel=2)
        elif kind == "date" and modelling.learner != "boosting":  # scikit-learn parses no text
            X[name] = as_timestamps(describe_column(name, X[name]).read(X[name]))
    return X


def _fit(data: Data, modelling: Modelling) -> Any:
    model = make_model(data, modelling)
    with naming_file_rows(data.X.index), progress("Fitting") as step:
        if not isinstance(model, Kriging):
            model.set_params(verbose=step)
        model.fit(data.X, data.y)
    model.notes_ = [renumbered(note, data.X.index) for note in model.notes_]
    return model


def _validate(data: Data, modelling: Modelling, folds: int, block_size: float | None) -> Scores:
    model, learner = make_model(data, modelling), make_learner(data, modelling)
    with progress("Validating") as step:
        return cross_validate(model, learner, data, data.blocks(folds, block_size), step)


def _validate_for_report(data: Data, modelling: Modelling, notes: list[str]) -> Scores:
    if len(data.y) > REPORT_ROWS:
        data = data.take(np.random.default_rng(0).choice(len(data.y), REPORT_ROWS, replace=False))
        notes.append(f"Validation used {REPORT_ROWS:,} random rows; 'geowhiten validate' uses all.")
    try:
        return _validate(data, modelling, FOLDS, None)
    except ValueError as error:  # too few rows must not cost the user the fitted model
        notes.append(f"Validation was not possible: {error}")
        return {}


def _write_report(path: Path, *content: Any) -> None:
    from .report import render  # only this needs matplotlib

    path.write_text(render(*content), encoding="utf-8")


def _describe(model: Any) -> str:
    weights = ", ".join(f"{name} {weight:.2f}" for name, weight in model.method_weights_.items())
    before, after = model.morans_i_
    moran = f"Moran's I of the residuals: {before:.3f} before whitening, {after:.3f} after"
    lines = [f"Covariance: {model.covariance_}", f"Weights: {weights}", moran]
    return "\n".join(lines + model.notes_)


def _tabulate(scores: Scores) -> str:
    lines = [f"{'Held-out blocks':<30}{'RMSE':>11}{'MAE':>11}{'R2':>8}"]
    for name, row in scores.items():
        lines.append(f"{LABELS[name]:<30}{row['rmse']:>11.4g}{row['mae']:>11.4g}{row['r2']:>8.3f}")
    lines.append(f"The spatial 90% intervals cover {scores['spatial']['coverage_90']:.1%}.")
    return "\n".join(lines)
