"""A picture within the page."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

_STYLE: Any = {
    "text.parse_math": False,  # names stay text
    "axes.formatter.use_mathtext": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@dataclass
class Picture:
    title: str
    caption: str
    wide: bool = False
    image: str = ""  # a PNG in base 64, once it is drawn

    @contextmanager
    def figure(self, height: float = 3.9) -> Iterator[Any]:
        with rc_context(_STYLE):
            figure, image = Figure(figsize=(10.4 if self.wide else 5.2, height)), io.BytesIO()
            yield figure
            options: Any = {"dpi": 130, "bbox_inches": "tight", "metadata": {"Software": None}}
            figure.savefig(image, format="png", **options)
        self.image = base64.b64encode(image.getvalue()).decode()

    def draw(self, drawing: Any, *arguments: Any, **options: Any) -> Picture:
        """With a function like those of `geowhiten.plot`."""
        with self.figure() as figure:
            drawing(*arguments, **options, ax=figure.add_subplot())
        return self
