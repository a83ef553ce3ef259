"""Pictures. Each function draws on `ax`, or on a new figure's axes, and returns the axes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ._covariance.base import Covariance
from ._diagnostics.variogram import Variogram, correlogram
from ._geometry.projection import differ, near_longitude, reproject, settle_crs
from ._geometry.space import Geographic, Space, map_coordinates
from ._inputs.checks import Reals, Table, as_reals, as_vector
from ._inputs.extras import needs
from ._vecchia.whitener import Whitener

with needs("plot"):
    from matplotlib import pyplot
    from matplotlib.colors import ListedColormap
    from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

if TYPE_CHECKING:
    from xarray import Dataset

    from ._models.base import SpatialModel
    from ._models.kriging import Kriging

MOST_POINTS = 30_000  # more would only cover each other
_DRAWINGS: dict[str, tuple[str, dict[str, float]]] = {
    "map": ("pcolormesh", {}),
    "contour": ("contourf", {"levels": 12}),
    "surface": ("plot_surface", {"alpha": 0.85}),
}


def samples(
    coords: Table,
    values: Table,
    *,
    kind: Literal["map", "3d"] = "map",
    label: str | None = None,
    geographic: Geographic = "auto",
    ax: Any = None,
) -> Any:
    """The values at their sites, as a map or as heights. Above 30,000 rows a sample is drawn."""
    space, points = _read(coords, geographic)
    heights = as_vector(values, "values", len(points))
    label = label or str(getattr(values, "name", None) or "value")
    axes, shown = _axes(ax, _choose(kind, "map", "3d") == "3d"), _some(len(points))
    where = [*points[shown].T, heights[shown]][: 2 + (kind == "3d")]
    dots = axes.scatter(*where, c=heights[shown], s=_dot_size(len(points)), linewidths=0)
    return _as_map(axes, space, points[:, 1], dots, label)


def correlation(
    covariances: Covariance | Sequence[Covariance] | Mapping[str, Covariance],
    *,
    max_distance: float | None = None,
    ax: Any = None,
) -> Any:
    """Correlation against distance along the long axis. A mapping's keys are the labels."""
    if not isinstance(covariances, Mapping):
        listed = [covariances] if isinstance(covariances, Covariance) else covariances
        covariances = {repr(covariance): covariance for covariance in listed}
    reach = max_distance or 1.2 * max(each.practical_range for each in covariances.values())
    axes, distances = _axes(ax), np.linspace(0, reach, 300)
    for label, covariance in covariances.items():
        axes.plot(distances, covariance.correlation(distances), label=label)
    on_sphere = all(covariance.geographic is True for covariance in covariances.values())
    return _as_graph(axes, _distance(on_sphere), "correlation")


def variogram(empirical: Variogram, covariance: Covariance | None = None, *, ax: Any = None) -> Any:
    """The result of `geowhiten.variogram`, with the model of a complete covariance over it."""
    axes, distances = _axes(ax), np.linspace(0, empirical.distance.max(initial=0), 300)
    axes.plot(empirical.distance, empirical.semivariance, "o", label="data")
    if covariance is not None:
        variance = sum(part.variance or 0 for part in covariance.parts)
        azimuth, ratio = covariance.azimuth_and_ratio or (0, 1)
        scales = {"model": 1.0} if ratio == 1 else {"model, long axis": 1, "short axis": 1 / ratio}
        if empirical.azimuth is not None:
            angle = math.radians(empirical.azimuth - azimuth)
            scales = {"model": math.hypot(math.cos(angle), math.sin(angle) / ratio)}
        for label, scale in scales.items():
            model = variance * (1 - covariance.correlation(scale * distances))
            axes.plot(distances, (covariance.nugget or 0) + model, label=label)
    return _as_graph(axes, _distance(empirical.geographic), "semivariance")


def likelihood_surface(
    model: Kriging, x: str = "length_scale", y: str = "nugget", *, span: float = 5, ax: Any = None
) -> Any:
    """The log-likelihood over two parameters, within a factor `span` of their fitted values."""
    xs, ys = _around(model, x, span, 21), _around(model, y, span, 21)
    found, axes = model.covariance_, _axes(ax)
    surface = [[model.log_likelihood(found.replace(**{x: a, y: b})) for a in xs] for b in ys]
    drop = np.subtract(surface, np.max(surface))
    levels = np.linspace(max(np.quantile(drop, 0.3), -30) - 1e-9, 0, 11)
    bands = axes.contourf(xs, ys, drop, levels, extend="min")
    axes.figure.colorbar(bands, ax=axes, label="log-likelihood less its maximum", format="%.1f")
    axes.plot(found.values()[x], found.values()[y], "r*", markersize=12, label="optimum")
    axes.set(xscale="log", yscale="log", xlabel=_parameter(found, x), ylabel=_parameter(found, y))
    for axis in (axes.xaxis, axes.yaxis):  # the default labels of so short a range overlap
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())
    axes.legend()
    return axes


def prediction(
    grid: Dataset,
    variable: str | None = None,
    *,
    kind: Literal["map", "contour", "surface"] = "map",
    model: SpatialModel | None = None,
    ax: Any = None,
) -> Any:
    """A variable of the result of `predict_grid`, with the samples of `model` on top.

    The default is "mean" or "class", and "variance" is the square of "std". The "probability" is
    that of the second of two classes; of more, choose one with `grid.sel(label=...)`.
    """
    layer, label = _layer(grid, variable)
    north, east = (layer[name].to_numpy() for name in layer.dims)
    axes = _axes(ax, _choose(kind, *_DRAWINGS) == "surface")
    draw, style = _DRAWINGS[kind]
    colours: dict[str, Any] = {"cmap": "magma" if variable in ("std", "variance") else "viridis"}
    values = layer.to_numpy()
    if classes := layer.attrs.get("flag_meanings", "").split():
        _choose(kind, "map")
        places = np.searchsorted(layer.attrs["flag_values"], values)
        values = np.where(np.isnan(values), np.nan, places)
        palette = pyplot.get_cmap("tab10" if len(classes) <= 10 else "tab20")
        colours = {"cmap": ListedColormap(palette(np.arange(len(classes)) % palette.N))}
        colours |= {"vmin": -0.5, "vmax": len(classes) - 0.5}
    image = getattr(axes, draw)(*np.meshgrid(east, north), values, **colours, **style)
    space = Space.read([[0, 0]], names=[str(name) for name in layer.dims[::-1]])[0]
    if model is not None:
        own, crs = settle_crs(model.crs_, model.space_.geographic, None, ""), grid.attrs.get("crs")
        space = space if differ(own, crs) else model.space_
        shown = _some(len(model.training_coords_))
        x, y = map_coordinates(model.space_, model.training_coords_)[shown].T[:2]
        x, y = reproject(x, y, own, crs)
        where = [near_longitude(x, east.mean()) if space.geographic else x, y]
        if kind == "surface":
            where.append(model.training_response_[shown] if label == "mean" else np.nanmin(values))
        size = _dot_size(len(model.training_coords_)) / 2
        axes.scatter(*where, c="white", edgecolors="black", s=size, linewidths=size / 40)
    _as_map(axes, space, north, image, label)
    if classes:
        image.colorbar.set_ticks(range(len(classes)), labels=classes, parse_math=False)
    return axes


def _layer(grid: Dataset, variable: str | None) -> tuple[Any, str]:
    """With what its colour bar says."""
    names = [str(name) for name, layer in grid.data_vars.items() if layer.ndim >= 2]
    name = _choose(variable or names[0], *names, *["variance"] * ("std" in names))
    layer = grid["std"] ** 2 if name == "variance" else grid[name]
    if "label" in layer.dims:
        if len(labels := layer["label"].to_numpy().tolist()) > 2:
            raise ValueError(f"Choose one of the classes {labels} with grid.sel(label=...).")
        layer = layer.isel(label=-1)
    if name == "probability":
        return layer, f"probability of {layer['label'].item()}"
    return layer, "standard deviation" if name == "std" else name


def loo_error(
    model: Kriging, parameter: str = "length_scale", values: Table = None, *, ax: Any = None
) -> Any:
    """Leave-one-out RMSE as one parameter varies, by default within a factor 5 of its estimate."""
    tried = _around(model, parameter, 5, 25) if values is None else as_reals(values, "values")
    found, axes = model.covariance_, _axes(ax)
    means = [model.with_covariance(found.replace(**{parameter: at})).loo()[0] for at in tried]
    axes.plot(tried, np.sqrt(np.square(means - model.training_response_).mean(axis=1)), ".-")
    axes.axvline(found.values()[parameter], color="red", linestyle="--", label="fitted")
    axes.set(xscale="log" if tried.min() > 0 else "linear")
    axes.set(xlabel=_parameter(found, parameter), ylabel="leave-one-out RMSE")
    axes.legend()
    return axes


def loo_calibration(model: Kriging, *, ax: Any = None) -> Any:
    """Standardised leave-one-out errors against normal quantiles. Honest ones lie on the line."""
    mean, std = model.loo()
    errors = np.sort(((model.training_response_ - mean) / std)[_some(len(mean))])
    expected = [NormalDist().inv_cdf((rank + 0.5) / len(errors)) for rank in range(len(errors))]
    axes = _axes(ax)
    axes.axline((0, 0), slope=1, color="grey")
    axes.plot(expected, errors, ".")
    axes.set(xlabel="normal quantile", ylabel="leave-one-out error / standard deviation")
    axes.set_aspect("equal", adjustable="datalim")
    return axes


def whitening(
    coords: Table,
    values: Table,
    covariance: Covariance,
    *,
    geographic: Geographic = "auto",
    ax: Any = None,
) -> Any:
    """The correlation of values, or of a model's residuals, before and after whitening."""
    whitener, axes = Whitener(coords, covariance, geographic=geographic), _axes(ax)
    space, sites = Space.read(coords, geographic, covariance.geographic)
    data = as_vector(values, "values", len(sites))
    ones, white = whitener.whiten(np.column_stack([np.ones(len(data)), data - data.mean()])).T
    white = white - ones * (ones @ white) / (ones @ ones)
    reach = math.hypot(*np.ptp(sites, axis=0)) / 3 or 1
    edges = np.linspace(0, max(min(1.5 * covariance.practical_range, reach), reach / 20), 16)
    for label, column in {"before": data - data.mean(), "after": white}.items():
        axes.plot(*correlogram(space, sites, column, edges), "o-", label=label)
    axes.axhline(0, color="grey", linewidth=0.8)
    axes.set(xlabel=_distance(space.geographic), ylabel="correlation")
    axes.legend()
    return axes


def _axes(ax: Any, solid: bool = False) -> Any:
    if ax is None:
        return pyplot.figure(layout="constrained").add_subplot(projection="3d" if solid else None)
    if solid != (ax.name == "3d"):
        raise ValueError(
            f"This kind of picture needs axes with{'' if solid else 'out'} projection='3d'."
        )
    return ax


def _choose(given: str, *allowed: str) -> str:
    if given not in allowed:
        raise ValueError(f"Expected one of {allowed}, not {given!r}.")
    return given


def _read(coords: Table, geographic: Geographic) -> tuple[Space, Reals]:
    space = Space.read(coords, geographic)[0]
    if len(space.columns) < 2:
        raise ValueError("A map needs at least two coordinates.")
    return space, map_coordinates(space, as_reals(coords, "coords"))[:, :2]


def _some(count: int) -> Any:
    return (
        np.random.default_rng(0).choice(count, MOST_POINTS, replace=False)
        if count > MOST_POINTS
        else slice(None)
    )


def _dot_size(count: int) -> float:
    return float(np.clip(20_000 / count, 2, 40))


def _around(model: Kriging, name: str, span: float, count: int) -> Reals:
    values = model.covariance_.values()
    _choose(name, *(key for key in values if key not in ("azimuth", "ratio")))
    if np.ndim(values[name]) or not values[name]:
        raise ValueError(f"{name} is {values[name]}, but only one positive number can be varied.")
    highest = 2 if name.endswith("power") else math.inf
    return np.geomspace(values[name] / span, min(values[name] * span, highest), count)


def _distance(geographic: bool) -> str:
    return "distance (km)" if geographic else "distance (units of the coordinates)"


def _parameter(covariance: Covariance, name: str) -> str:
    kilometres = covariance.geographic is True and name.endswith("length_scale")
    return " ".join(filter(None, name.split("_"))) + " (km)" * kilometres


def _as_graph(axes: Any, x: str, y: str) -> Any:
    axes.set(xlabel=x, ylabel=y, xlim=(0, None), ylim=(0, None))
    axes.legend(fontsize="small")
    return axes


def _as_map(axes: Any, space: Space, north: Reals, colours: Any, label: str) -> Any:
    x, y = space.map_names()
    unit = " (degrees)" * space.geographic
    axes.set_xlabel(x + unit, parse_math=False)
    axes.set_ylabel(y + unit, parse_math=False)
    axes.xaxis.set_major_locator(MaxNLocator(3))
    if axes.name == "3d":
        axes.set_zlabel(label, parse_math=False)
        axes.set_aspect("equalxy")
        axes.set_box_aspect(axes.get_box_aspect(), zoom=0.85)  # room for the height's label
        axes.computed_zorder = False  # samples stay on top of a surface
        return axes
    middle = math.radians((north.min() + north.max()) / 2) if space.geographic else 0
    axes.set_aspect(1 / max(math.cos(middle), 0.1))
    bar = axes.figure.colorbar(colours, cax=axes.inset_axes((1.03, 0, 0.04, 1)))
    bar.set_label(label, parse_math=False)
    return axes
