"""Lets a splitter that shuffles give the same splits again, without storing any row numbers."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

#: The states of generators, by their position in `_generators`.
RandomStates = Mapping[int, Any]


def _generators(splitter: object) -> dict[int, Any]:
    """NumPy's global one, and the splitter's own if it has one."""
    own = getattr(splitter, "random_state", None)
    return dict(enumerate([np.random, own] if isinstance(own, np.random.RandomState) else [np.random]))


@contextmanager
def recording(splitter: object, states: dict[int, Any]) -> Iterator[None]:
    """Put into ``states`` the starting state of each generator that the block draws from."""
    generators = _generators(splitter)
    before = {at: each.get_state() for at, each in generators.items()}
    yield
    for at, state in before.items():
        if not all(map(np.array_equal, state, generators[at].get_state())):
            states[at] = state


@contextmanager
def replaying(splitter: object, states: RandomStates) -> Iterator[None]:
    """Start the block from ``states``, and leave every generator as it was."""
    generators = _generators(splitter)
    before = {at: each.get_state() for at, each in generators.items()}
    for at in states.keys() & generators.keys():
        generators[at].set_state(states[at])
    try:
        yield
    finally:
        for at, state in before.items():
            generators[at].set_state(state)
