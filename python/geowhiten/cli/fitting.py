"""The commands fit, validate and demo."""

from __future__ import annotations

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._covariance.base import as_template
from .._covariance.families import Exponential
from .._diagnostics.folds import BlockKFold
from .._inputs.checks import Indices
from .._io.files import check_outputs, replacing
from .._io.reading import Reading
from .._io.source import Source
from .._models.kriging import Kriging
from .._storage import save
from .._vecchia.simulation import simulate
from .columns import Columns, mentioned
from .console import naming_file_rows, progress, say
from .covariance_text import parse_covariance
from .models import LABELS, Data, cross_validate, fit_model, held_out, score
from .options import Modelling, Roles

REPORT_ROWS = 20_000  # the most that a report's validation refits


def fit(
    table: Path,
    reading: Reading,
    roles: Roles,
    modelling: Modelling,
    output: Path,
    report: Path | None,
) -> None:
    check_outputs([output, report], [table])
    data, crs, notes = _read(table, reading, roles, modelling)
    with naming_file_rows(data.X.index), progress("Fitting") as step:
        model = fit_model(data, modelling, step)
    model.crs_ = crs
    print(model.fit_ if isinstance(model, Kriging) else _describe(model))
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
    with progress("Validating") as step:
        scores = cross_validate(data, modelling, _splits(data, folds, block_size), step)
    print(json.dumps(scores, indent=2) if as_json else _tabulate(scores))


def demo(report: Path) -> None:
    check_outputs([report], [])
    X = pd.DataFrame(np.random.default_rng(0).random((4_000, 4)) * [100, 100, 1, 1])
    X.columns = ["x", "y", "rain", "slope"]
    field = Exponential(length_scale=15, variance=9, nugget=0.25)
    y = 3 * np.sin(6 * X.rain) + 4 * X.slope**2 + simulate(X[["x", "y"]], field, random_state=0)
    data = Data(X, y.rename("yield"), ["x", "y"], geographic=False)
    say("Simulated 4,000 sites with two features, a spatial field and noise.")
    train, test = map(data.take, _splits(data, 5, 5)[0])
    with progress("Fitting") as step:
        model = fit_model(train, Modelling(), step)
    scores = score(held_out(train, test, Modelling(), model))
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
    source = Source(table, reading, mentioned(roles.target, roles.coords, roles.features))
    rows = source.read()
    columns = Columns.choose(source, rows, roles, recorded, all_numeric=not kriging)
    text = [
        i for i in columns.features if not (kriging or source.numbers.is_numeric(rows.column(i)))
    ]
    X = source.frame(rows, {source.names[i]: i for i in columns.coords + columns.features}, text)
    y = pd.Series(source.matrix(rows, [columns.target])[:, 0], name=source.names[columns.target])
    coords = list(X.columns[: len(columns.coords)])
    usable = y.notna() & (X if kriging else X[coords]).notna().all(axis=1)
    lacking = "a target or coordinates" + ", or a feature," * bool(kriging and columns.features)
    note = f"{len(y) - usable.sum():,} of {len(y):,} rows lack {lacking} and are left out."
    if not usable.any():
        raise ValueError(f"There is nothing to fit: {note}")
    say(f"Rows: {len(y):,}" if usable.all() else note)
    data = Data(X[usable], y[usable], coords, columns.geographic)
    return data, columns.crs, [] if usable.all() else [note]


def _splits(
    data: Data, folds: int, block_size: float | None = None
) -> list[tuple[Indices, Indices]]:
    size: Any = "auto" if block_size is None else block_size
    splitter = BlockKFold(folds, coords=data.coords, block_size=size, geographic=data.geographic)
    return list(splitter.split(data.X))


def _validate_for_report(
    data: Data, modelling: Modelling, notes: list[str]
) -> dict[str, dict[str, float]]:
    if len(data.y) > REPORT_ROWS:
        data = data.take(np.random.default_rng(0).choice(len(data.y), REPORT_ROWS, replace=False))
        notes.append(f"Validation used {REPORT_ROWS:,} random rows; 'geowhiten validate' uses all.")
    try:
        with progress("Validating") as step:
            return cross_validate(data, modelling, _splits(data, 5), step)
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


def _tabulate(scores: dict[str, dict[str, float]]) -> str:
    lines = [f"{'Held-out blocks':<30}{'RMSE':>11}{'MAE':>11}{'R2':>8}"]
    for name, row in scores.items():
        lines.append(f"{LABELS[name]:<30}{row['rmse']:>11.4g}{row['mae']:>11.4g}{row['r2']:>8.3f}")
    lines.append(f"The spatial 90% intervals cover {scores['spatial']['coverage_90']:.1%}.")
    return "\n".join(lines)
