"""The commands whiten and recorrelate."""

from __future__ import annotations

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from .._covariance.base import as_template
from .._inputs.checks import as_neighbor_count
from .._io.files import replacing
from .columns import Columns, match_coords
from .console import say, say_written
from .covariance_text import exact_text, parse_covariance
from .engines import choose_engine
from .options import Reading, Roles
from .reading import Extended, Source
from .recipe import Recipe, Selection
from .writing import check_outputs, delimiter_of


def whiten_training(
    table: Path,
    reading: Reading,
    roles: Roles,
    covariance: str | None,
    neighbors: int | None,
    output: Path,
    scheduler: str | None,
) -> None:
    path = output.with_name(Path(output.name.removesuffix(".gz")).stem + ".recipe.json")
    check_outputs([output, path], [table])
    template, recorded = as_template(parse_covariance(covariance))
    count = as_neighbor_count(30 if neighbors is None else neighbors)
    engine, source = choose_engine(scheduler, output), Source(table, reading)
    seen = source.head if scheduler else source.read()
    columns = Columns.choose(source, seen, roles, recorded, all_numeric=True)
    _require_no_intercept(source)
    retyped = source.retyped(columns.coords, delimiter_of(output))
    training = Selection(
        source, columns.coords, [*columns.features, columns.target], retyped, training=True
    )
    rows, centre, means = _load(engine, training)
    features, target = [source.names[i] for i in columns.features], source.names[columns.target]
    recipe = Recipe(
        table=str(table),
        reading=asdict(reading),
        coords=[source.names[i] for i in columns.coords],
        features=features,
        target=target,
        rows=rows,
        centre=centre,
        means=means,
        geographic=columns.geographic,
        crs=columns.crs,
        neighbors=count,
        covariance=None,
    )
    if template is None or template.unknowns():
        print(fit := replace(engine.fit(recipe, template), feature_names=features))
        template = fit.covariance
    recipe = replace(recipe, covariance=exact_text(template))
    with replacing(path) as scratch:
        scratch.write_text(recipe.dumps(path), encoding="utf-8")
        written, skipped = engine.whiten_training(recipe, output)
    if skipped:
        say(f"{skipped:,} rows lack a target or coordinates and are left out.")
    say(f"Wrote {written:,} rows to {output}, and {path}.")
    say(f"Learn {target} from {', '.join([*features, 'intercept'])}.")


def whiten_new(
    table: Path,
    reading: Reading,
    coords: str | None,
    path: Path,
    output: Path,
    scheduler: str | None,
) -> None:
    recipe, source = Recipe.read(path), Source(table, reading)
    check_outputs([output], [table, path, Path(recipe.table)])
    _require_no_intercept(source)
    target = source.find(recipe.target) if source.has(recipe.target) else None
    values = [*map(source.find, recipe.features), target]
    _transform(recipe, source, coords, values, output, scheduler, back=False)


def recorrelate(
    table: Path,
    reading: Reading,
    coords: str | None,
    path: Path,
    column: str,
    sites: Path | None,
    output: Path,
    scheduler: str | None,
) -> None:
    recipe, source = Recipe.read(path), Source(table, reading)
    check_outputs([output], [table, path, sites, Path(recipe.table)])
    if sites is not None:
        if scheduler:
            raise ValueError("With --scheduler, the predictions' table must hold the coordinates.")
        values = source.matrix(source.read(), [source.find(column)])[:, 0]
        source = Extended(sites, reading, column, values)
    _transform(recipe, source, coords, [source.find(column)], output, scheduler, back=True)


def _transform(
    recipe: Recipe,
    source: Source,
    coords: str | None,
    values: list[int | None],
    output: Path,
    scheduler: str | None,
    back: bool,
) -> None:
    engine = choose_engine(scheduler, output)
    positions = match_coords(source, coords, recipe.coords, recipe.geographic, recipe.crs)
    retyped = source.retyped(positions, delimiter_of(output))
    new = Selection(source, positions, values, retyped, recorrelates=back)
    _load_again(engine, recipe)
    say_written(output, *engine.transform_new(recipe, new, output))


def _load(engine: Any, training: Selection) -> tuple[int, list[float], list[float]]:
    """The number of usable rows, the means of their coordinates, and those of their values."""
    counts, sums = engine.load_training(training)
    if not counts[-1]:
        raise ValueError(f"{training.source.path} has no row with a target and coordinates.")
    means, first = (sums / counts.clip(1)).tolist(), len(training.coords)
    return int(counts[-1]), means[:first], means[first:]


def _load_again(engine: Any, recipe: Recipe) -> None:
    source = Source(Path(recipe.table), Reading(**recipe.reading))
    coords = [source.find(name) for name in recipe.coords]
    values = [source.find(name) for name in [*recipe.features, recipe.target]]
    rows, centre, means = _load(engine, Selection(source, coords, values, [], training=True))
    if rows != recipe.rows or not np.allclose(
        centre + means, recipe.centre + recipe.means, 1e-9, 1e-9
    ):
        raise ValueError(f"{recipe.table} has changed since it was whitened; whiten it again.")


def _require_no_intercept(source: Source) -> None:
    if source.has("intercept"):
        raise ValueError(f"Whitening adds a column 'intercept', but {source.path} already has one.")
