"""Sites that are seen again and again, through time or down a profile.

One covariance cannot hold what lasts at a site and what a whole map shares on one day, and among
the nearest rows one station's series would crowd out the others. So the response is split into
three fields, each with neighbours of its own: the days' (or depths') means, the sites' means around
the trend, and what is left.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._covariance.base import Covariance
from .._geometry.space import Space
from .._inference.fit import least_squares
from .._inference.observations import Observations
from .._inference.trend import Basis
from .._inputs.checks import NOTHING, Reals
from .._vecchia.operator import distinct_sites
from .kriger import Kriger

ROWS_A_SITE = 3  # on average; with fewer, a site's mean is mostly its rows' own departures
ROWS_A_LAYER = 8  # the same for a day or a depth
FEWEST_GROUPS = 4

# From the name of a part and its data to its field.
FitPart = Callable[[str, Observations], Kriger]


def panel_parts(data: Observations) -> list[str]:
    """Which of "layer" and "site" the rows repeat enough to have effects of their own."""
    if not data.space.has_map or len(data.space.columns) < 3:
        return []
    wanted = {"layer": ROWS_A_LAYER, "site": ROWS_A_SITE}
    groups = {
        name: len(distinct_sites(_coordinates(name, data.space, data.sites))[0]) for name in wanted
    }
    rows = len(distinct_sites(data.sites)[0])
    return [name for name, count in groups.items() if FEWEST_GROUPS <= count <= rows / wanted[name]]


@dataclass(frozen=True)
class PanelField:
    data: Observations
    parts: dict[str, Kriger]  # "layer", "site" or both, and then "rest"

    @classmethod
    def of(cls, data: Observations, names: list[str], fit: FitPart) -> PanelField:
        parts, left = dict[str, Kriger](), data.y
        for name in [*names, "rest"]:
            sites = _coordinates(name, data.space, data.sites)
            features = _features(name, names, data.features)
            if name == "layer":
                own = Observations(
                    _space(name, data.space), sites, _beside_sites(data), features, data.noise, 0.0
                )
            else:
                known = data.mean if name == _trend_holder(names) else 0.0
                own = Observations(
                    _space(name, data.space), sites, left, features, data.noise, known
                )
            parts[name] = fit(name, own)
            if name != "rest":
                left = left - _fitted(parts[name])
        return cls(data, parts)

    @property
    def covariance(self) -> Covariance:
        return self.parts["rest"].covariance

    def trend_at(self, features: Reals) -> Reals:
        return self.parts[_trend_holder(list(self.parts))].trend_at(features)

    def residuals(self) -> Reals:
        return self.parts["rest"].residuals()

    def refit(self, data: Observations, threads: int) -> PanelField:
        def fit(name: str, own: Observations) -> Kriger:
            return self.parts[name].refit(own, threads)

        return PanelField.of(data, list(self.parts)[:-1], fit)

    def predict(
        self, targets: Reals, features: Reals, spread: bool, threads: int, latent: bool = False
    ) -> tuple[Reals, Reals]:
        mean, variance = np.zeros(len(targets)), np.zeros(len(targets)) if spread else NOTHING
        for name, part in self.parts.items():
            rest = name == "rest"
            own = part.predict(
                *self._targets(name, targets, features), spread, threads, latent and rest
            )
            # The spread among an effect's repeats is what the other parts model.
            counted = 0 if rest else part.data.repeat_variance or 0
            mean, variance = mean + own[0], variance + (own[1] - counted).clip(0)
        return mean, variance

    def leave_one_out(self, threads: int, known_trend: bool = False) -> tuple[Reals, Reals]:
        """The effects of the site and the layer stay those of all rows."""
        rest = self.parts["rest"]
        mean, variance = rest.leave_one_out(threads, known_trend)
        return self.data.y - rest.data.y + mean, variance

    def errors(
        self,
        targets: Reals,
        features: Reals,
        count: int,
        generator: np.random.Generator,
        threads: int,
        latent: bool,
    ) -> Reals:
        total = np.zeros((len(targets), count))
        for name, part in self.parts.items():
            sites, own = self._targets(name, targets, features)
            errors = part.errors(sites, own, count, generator, threads, latent or name != "rest")
            if name != "rest":  # its nugget is drawn once for each site, or for each layer
                whole, field = (
                    part.predict(sites, own, True, threads, each)[1] for each in (False, True)
                )
                whole = (whole - (part.data.repeat_variance or 0)).clip(0)
                distinct, group = distinct_sites(sites)
                shared = generator.standard_normal((len(distinct), count))[group]
                errors *= np.sqrt(np.minimum(whole / field.clip(1e-300), 1))[:, None]
                errors += np.sqrt((whole - field).clip(0))[:, None] * shared
            total += errors
        return total

    def _targets(self, name: str, targets: Reals, features: Reals) -> tuple[Reals, Reals]:
        sites = _coordinates(name, self.data.space, targets)
        return sites, _features(name, list(self.parts), features)


def _trend_holder(names: list[str]) -> str:
    return "site" if "site" in names else "rest"


def _features(name: str, names: list[str], features: Reals) -> Reals:
    return features if name == _trend_holder(names) else features[:, :0]


def _coordinates(name: str, space: Space, sites: Reals) -> Reals:
    split = space.map_dimensions
    columns = {"layer": slice(split, None), "site": slice(split), "rest": slice(None)}[name]
    return np.ascontiguousarray(sites[:, columns])


def _space(name: str, space: Space) -> Space:
    if name == "layer":
        return Space(False, None, list(range(len(space.columns) - 2)))
    return replace(space, names=None, columns=[0, 1], layered=False) if name == "site" else space


def _fitted(part: Kriger) -> Reals:
    """An effect at its own rows. Only the distinct sites need kriging."""
    data = part.data
    sites, group = distinct_sites(data.sites)
    features = data.features[np.unique(group, return_index=True)[1]]
    field = part.predict(sites, features, False, 1)[0] - part.trend_at(features)
    return part.trend_at(data.features) + field[group]


def _beside_sites(data: Observations) -> Reals:
    """What the trend and the sites' means leave, so that a day with few stations is not biased."""
    left = least_squares(data, Basis.of(data.features, data.mean is None))[1][:, -1]
    site, layer = (
        distinct_sites(_coordinates(each, data.space, data.sites))[1] for each in ("site", "layer")
    )
    if site.max() + 1 > len(site) / ROWS_A_SITE:
        return left
    levels = np.zeros(len(left))
    for _ in range(5):
        shared = (np.bincount(layer, left - levels) / np.bincount(layer))[layer]
        levels = (np.bincount(site, left - shared) / (np.bincount(site) + 1))[site]
    return left - levels
