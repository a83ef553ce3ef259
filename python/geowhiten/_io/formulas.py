"""Text that a spreadsheet would run as a formula, and the apostrophe that keeps it text."""

from __future__ import annotations

import re
from typing import Any

import pyarrow.compute as pc

_START = r"\s*[=+\-@]"
# Signed numbers in any notation, and the dashes that stand for a missing one.
_HARMLESS = r"(?i)^\s*(--|[+-]([\d.,' \x{a0}\x{202f}]*(e[+-]?\d+)?%?|inf|infinity|nan))\s*$"
_ESCAPED = f"^'({_START})"


def escape(text: Any) -> tuple[Any, int]:
    """An Arrow column of text with its formulas escaped, and their number."""
    formulas = pc.match_substring_regex(text, f"^{_START}")
    if pc.any(formulas).as_py():
        formulas = pc.and_not(formulas, pc.match_substring_regex(text, _HARMLESS))
    if not (count := pc.sum(formulas).as_py()):
        return text, 0
    return pc.if_else(formulas, pc.utf8_replace_slice(text, 0, 0, "'"), text), count


def unescape(text: Any) -> Any:
    """So that a class is the same class in a table that we wrote."""
    if not pc.any(pc.starts_with(text, "'")).as_py():
        return text
    return pc.replace_substring_regex(text, _ESCAPED, r"\1")


def unescape_name(name: str) -> str:
    return re.sub(_ESCAPED, r"\1", name)
