"""A pytest plugin that makes a test module import other objects than it asks for, and records outcomes."""

import json
import pkgutil
from pathlib import Path

import pytest

# Imported later, this would put the original halving searches back.
from sklearn.experimental import enable_halving_search_cv  # noqa: F401

_OUTCOMES = pytest.StashKey[dict]()


def pytest_addoption(parser):
    parser.addoption("--swap", action="append", default=[], metavar="MODULE.NAME=MODULE.NAME")
    parser.addoption("--outcomes", type=Path, help="write the outcome of each test to this JSON file")


def pytest_configure(config):
    config.stash[_OUTCOMES] = {}


@pytest.hookimpl(wrapper=True)
def pytest_collection(session):
    swaps = dict(swap.split("=") for swap in session.config.getoption("swap"))
    replacements = {original: pkgutil.resolve_name(name) for original, name in swaps.items()}
    # Only while the test module is imported: afterwards, libraries must find the originals again.
    with pytest.MonkeyPatch.context() as patch:
        for original, replacement in replacements.items():
            patch.setattr(original, replacement)
        collected = yield
    held = {
        id(value) for module in {item.module for item in session.items} for value in vars(module).values()
    }
    unused = [original for original, replacement in replacements.items() if id(replacement) not in held]
    if unused:
        raise pytest.UsageError(f"No collected test module imports {', '.join(unused)}.")
    return collected


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.when == "call" or not report.passed:
        reason = report.longreprtext if report.failed else ""
        item.config.stash[_OUTCOMES][item.name] = {"outcome": report.outcome, "reason": reason}
    return report


def pytest_sessionfinish(session):
    if path := session.config.getoption("outcomes"):
        path.write_text(json.dumps(session.config.stash[_OUTCOMES]))
