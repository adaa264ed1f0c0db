"""Stops a search whose fits use something that a worker could not be given."""

from typing import NoReturn


class Mismatch(BaseException):
    """Not an `Exception`, which would count as one fit's failure."""


class Unmatched:
    """Takes the place of a value that differs from the caller's. It does no harm unless a fit uses it."""

    def __init__(self, problem: str) -> None:
        self._problem = problem

    def _stop(self, *arguments: object, **keywords: object) -> NoReturn:
        raise Mismatch(self._problem)

    __getattr__ = __call__ = __bool__ = __len__ = __iter__ = __next__ = __contains__ = _stop
    __getitem__ = __setitem__ = __enter__ = __exit__ = __int__ = __float__ = __index__ = __fspath__ = _stop
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _stop
    __eq__ = __lt__ = __gt__ = __le__ = __ge__ = __hash__ = __str__ = __reduce_ex__ = _stop
    __instancecheck__ = __subclasscheck__ = _stop


def cannot_match(module: str, name: str, cause: str) -> str:
    return (
        f"A worker cannot be given the module {module!r} as your process has it, because of {name}: {cause}. "
        "Have the module's file make it on import, and load that same file everywhere, or pass n_jobs=1."
    )
