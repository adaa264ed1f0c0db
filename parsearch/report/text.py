"""Spell numbers and users' text for pages, plots and terminals."""

import math
import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

# Control characters would drive a terminal or break an SVG file, and direction marks reorder text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(value: object, limit: int | None = None) -> str:
    """Return text with its control characters spelt out, shortened to ``limit`` characters."""
    text = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(value))
    return text if limit is None or len(text) <= limit else text[: limit - 1] + "…"


def number(value: float | None) -> str:
    """Spell a score with about four digits that matter."""
    if value is None or math.isnan(value):
        return "n/a"
    size = abs(value)
    if 0 < size < 0.0001 or size >= 1e12:
        return f"{value:.2e}"
    return f"{value:,.{4 if size < 10 else 2 if size < 1000 else 0}f}"


def plain_number(value: float, digits: int = 4) -> str:
    """Spell a quantity as people write it, with at least this many digits that matter: 0.25 or 12,346."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def setting(value: Any) -> str:
    """Spell one parameter's value."""
    return f"{value:.6g}" if isinstance(value, float) else visible(" ".join(str(value).split()), 80)


def settings(params: Mapping[str, Any]) -> str:
    return (
        ", ".join(f"{visible(name)}={setting(value)}" for name, value in params.items()) or "default settings"
    )
