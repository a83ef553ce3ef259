"""Which columns of a file are the coordinates, the features and the target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .._geometry.crs import common_crs, is_geographic, require_units, units
from .._geometry.space import (
    DEGREES,
    USUAL,
    Geographic,
    decide_geographic,
    find_pair,
    find_usual_pair,
)
from .._io.source import Source
from .console import say
from .options import Roles


@dataclass(frozen=True)
class Columns:
    """Positions in a training table."""

    coords: list[int]
    features: list[int]
    target: int
    geographic: bool
    crs: str | None

    @classmethod
    def choose(
        cls, source: Source, rows: Any, roles: Roles, recorded: Geographic, all_numeric: bool
    ) -> Columns:
        """Says what it took. Features are numeric or not by these `rows` of the table."""
        coords, target = _find_coords(source, roles.coords), source.find(roles.target)
        taken, unused = {*coords, target, *_find_all(source, roles.exclude)}, []
        if target in coords:
            raise ValueError(f"{roles.target!r} cannot be both the target and a coordinate.")
        if roles.features is not None:
            features = _find_all(source, roles.features)
            if clash := [source.names[i] for i in features if i in (*coords, target)]:
                raise ValueError(
                    f"{clash[0]!r} is a coordinate or the target, so it is no feature."
                )
            features = [position for position in features if position not in taken]
        else:
            # A geographic file's attributes often repeat its points.
            taken |= {
                i for usual in USUAL for i in find_pair(source.names, usual) or () if source.points
            }
            unused = [i for i in range(len(source.names)) if i not in taken]
            features = [
                source.find(source.names[i])
                for i in unused
                if all_numeric
                and not _is_row_label(source.names[i])
                and source.numbers.is_numeric(rows.column(i))
            ]
        crs = common_crs(source.crs if coords == source.points else None, roles.crs)
        names = source.names
        given: Geographic = "auto" if roles.geographic is None else roles.geographic
        given = is_geographic(crs) if crs and given == "auto" else given
        geographic = decide_geographic(given, recorded, [names[i] for i in coords])
        require_units(crs, geographic)

        say(f"Target: {names[target]}")
        say(f"Coordinates: {_listed(source, coords)} ({crs or units(geographic)})")
        say(f"Features: {_listed(source, features) or 'none'}")
        if left := _listed(source, [i for i in unused if i not in features]):
            say(f"Left out{' (not numeric)' * all_numeric}: {left}")
        return cls(coords, features, target, geographic, crs)


def match_coords(
    source: Source, given: str | None, names: Sequence[str], geographic: bool, crs: str | None
) -> list[int]:
    """The columns of new rows that stand for the training coordinates `names`, east first."""
    if given is None and not source.points:
        try:
            return [source.find(name) for name in names]
        except ValueError:
            if len(names) != 2:
                raise
    coords = _find_coords(source, given)
    found = [source.names[position] for position in coords]
    if len(coords) != len(names):
        raise ValueError(f"The coordinates {found} do not match the training rows' {list(names)}.")
    if coords == source.points and source.crs:
        require_units(common_crs(crs, source.crs), geographic)
    elif given is None and found != list(names) and bool(find_pair(found, DEGREES)) != geographic:
        raise ValueError(
            f"The training coordinates are {list(names)}, but {source.path} has {found}. "
            "If they are in the same units, name them with --coords."
        )
    return coords


def mentioned(*options: str | Sequence[str] | None) -> list[str]:
    """The names of columns in these options, by which a reader knows the header."""
    texts = [
        text for each in options if each for text in ([each] if isinstance(each, str) else each)
    ]
    return [name for text in texts for name in (text, *text.split(",")) if name]


def _find_coords(source: Source, given: str | None) -> list[int]:
    """East first, wherever the names tell."""
    if given is None and source.points:
        return source.points
    among = list(range(len(source.names))) if given is None else _find_all(source, [given])
    if pair := find_usual_pair([source.names[position] for position in among]):
        first = [among[place] for place in pair]
        return first if given is None else first + [i for i in among if i not in first]
    if given is None:
        raise ValueError(
            f"{source.path} has no one pair of columns named lon/lat, easting/northing or x/y; "
            f"name them with --coords. {source.describe_columns()}"
        )
    return among


def _find_all(source: Source, given: list[str] | None) -> list[int]:
    """An option may be repeated, and each may list names with commas."""
    names = (
        name
        for text in given or ()
        for name in ([text] if text in source.names else text.split(","))
        if name
    )
    return list(dict.fromkeys(map(source.find, names)))


def _is_row_label(name: str) -> bool:
    """What pandas and R call the row numbers that they write."""
    return not name or name.startswith(("Unnamed: ", "__index_level_"))


def _listed(source: Source, positions: list[int]) -> str:
    return ", ".join(source.names[position] or "(no name)" for position in positions)
