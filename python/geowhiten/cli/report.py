"""One self-contained HTML page about a fitted model."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable, Iterator
from importlib import resources
from typing import Any

import numpy as np

from .. import plot
from .._covariance.base import Covariance
from .._diagnostics.variogram import variogram
from .._geometry.space import Space, map_coordinates
from .._inputs.checks import Reals
from .._inputs.extras import needs
from .._models.kriging import Kriging
from .._models.validation import LABELS, Data, Scores
from .console import renumbered
from .options import Modelling

with needs("cli"):
    import jinja2
    from matplotlib.figure import Figure


def render(
    source: str,
    data: Data,
    modelling: Modelling,
    model: Any,
    scores: Scores,
    notes: list[str],
) -> str:
    covariance, residuals = model.covariance_, model.residuals()
    fitted = model.fit_ if isinstance(model, Kriging) else covariance
    template = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    page: str = jinja2.Template(template, autoescape=True).render(
        source=source,
        data=data,
        features=list(data.X.columns.drop(data.coords)),
        modelling=modelling,
        model=model,
        words=" ".join(_in_words(covariance)),
        details=renumbered(str(fitted), data.X.index),
        warnings=[*notes, *model.notes_, *_doubts(model, scores)],
        scores={LABELS[name]: row for name, row in scores.items()},
        diagnostics=list(_diagnostics(data, residuals, covariance)),
        maps=list(_maps(data, residuals, model)),
    )
    return page


def _in_words(covariance: Covariance) -> Iterator[str]:
    variance = sum(part.variance or 0 for part in covariance.parts)
    if not variance:
        yield "Nearby rows are no more alike than distant ones, once the features are allowed for."
        return
    unit = "km" if covariance.geographic else "units"
    share = variance / (variance + (covariance.nugget or 0))
    yield f"Of the variation that the features leave, {share:.0%} is spatial. The rest is noise."
    reach = float(f"{covariance.practical_range:.3g}")
    yield f"Rows are correlated up to about {reach:,g} {unit} apart."
    if covariance.azimuth_and_ratio:
        azimuth, ratio = covariance.azimuth_and_ratio
        yield f"That holds along the bearing of {azimuth:.0f} degrees."
        yield f"Across it, the reach is {ratio:.0%} of that."
    if len(covariance.parts) == 2:
        yield "The pattern has two scales, a local one and a regional one."


def _doubts(model: Any, scores: Scores) -> Iterator[str]:
    if hasattr(model, "morans_i_") and abs(model.morans_i_.after) > 0.1:
        yield "Correlation is left after whitening; try more neighbours or another covariance."
    if scores and not 0.8 <= (coverage := scores["spatial"]["coverage_90"]) <= 0.97:
        yield f"On held-out blocks the 90% intervals cover {coverage:.0%} of the rows."
    if scores and scores["spatial"]["rmse"] > 1.02 * min(row["rmse"] for row in scores.values()):
        yield "On held-out blocks a plain model did better than the spatial one."


def _diagnostics(data: Data, residuals: Reals, covariance: Covariance) -> Iterator[tuple[str, str]]:
    coords, geographic = data.X[data.coords], data.geographic
    empirical = variogram(coords, residuals, geographic=geographic)
    yield _picture(
        "Variogram of the residuals, with the fitted model", plot.variogram, empirical, covariance
    )
    yield _picture(
        "Correlation of the residuals before and after whitening",
        plot.whitening,
        coords,
        residuals,
        covariance,
    )


def _maps(data: Data, residuals: Reals, model: Any) -> Iterator[tuple[str, str]]:
    coords = data.X[data.coords]
    if len(data.coords) > 1:
        yield _picture(
            f"Observed {data.y.name}", plot.samples, coords, data.y, geographic=data.geographic
        )
    if len(data.coords) != 2:
        return
    subject = f"Predicted {data.y.name}"
    if not isinstance(model, Kriging) or len(model.coef_):
        subject = "What the place adds to the features' effect"
        model = Kriging(coords=data.coords, covariance=model.covariance_, mean=0).fit(
            coords, residuals
        )
    extent = np.ptp(
        map_coordinates(Space.read(coords, data.geographic)[0], coords.to_numpy()), axis=0
    )
    if extent.min() > extent.max() / 100:
        reach = extent.max() / 15 * (111 if data.geographic else 1)
        grid = model.predict_grid(extent.max() / 200, max_distance=reach)
        yield _picture(
            subject, plot.prediction, grid, model=model if len(coords) <= 1_000 else None
        )
        yield _picture("Its uncertainty for a new observation", plot.prediction, grid, "std")


def _picture(
    caption: str, draw: Callable[..., Any], *arguments: Any, **options: Any
) -> tuple[str, str]:
    figure, image = Figure(figsize=(5.2, 3.9)), io.BytesIO()
    draw(*arguments, **options, ax=figure.add_subplot())
    figure.savefig(image, format="png", dpi=150, bbox_inches="tight", metadata={"Software": None})
    return caption, base64.b64encode(image.getvalue()).decode()
