"""The error for a user's mistake, and the wording that its messages share."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(ValueError):
    """A file or an option cannot be used as given. The message names the cause and the remedy."""


def quoted(value: object, limit: int = 60) -> str:
    """Quote a user's text for a message, shortened and with control characters spelt out."""
    text = str(value)
    return repr(text if len(text) <= limit else text[: limit - 3] + "...")


def listing(values: Iterable[object], limit: int = 8) -> str:
    """Quote the first few values, and count the rest."""
    items = list(values)
    rest = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(quoted(item) for item in items[:limit]) + rest


def counted(number: int, noun: str) -> str:
    """Write "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def unknown(kind: str, name: str, known: Sequence[str]) -> InputError:
    """Build the error for a name that does not exist, with the nearest one that does."""
    by_folded = {choice.casefold(): choice for choice in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    hint = f" Did you mean {quoted(by_folded[nearest[0]])}?" if nearest else ""
    return InputError(f"There is no {kind} {quoted(name)}.{hint} The choices are {listing(known, 12)}.")
