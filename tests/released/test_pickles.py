"""Pickles that release 0.1.0 wrote must load with plain ``joblib.load``. Never rewrite them.

For each, ``expected.json`` holds the parsearch names in it, the libraries in it, and what it gave in 0.1.0.
"""

import json
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

PICKLES = Path(__file__).parent / "pickles"
EXPECTED = json.loads((PICKLES / "expected.json").read_text(encoding="utf-8"))


def other_libraries(name):
    """A library's objects load only in the release series that wrote them."""
    return [
        f"{library} {series}"
        for library, series in EXPECTED[name]["libraries"].items()
        if not import_module(library).__version__.startswith(f"{series}.")
    ]


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    """The folder of what each pickle gives in a new interpreter, and any errors."""
    folder = tmp_path_factory.mktemp("pickles")
    for name in EXPECTED:
        if not other_libraries(name):
            shutil.copy(PICKLES / f"{name}.joblib", folder)
    command = [sys.executable, "-P", Path(__file__).with_name("observe.py"), folder]
    return folder, subprocess.run(command, capture_output=True, text=True, check=True).stderr


def assert_holds(found, expected, where):
    """A later release may add keys and columns."""
    if isinstance(expected, dict):
        for key in expected:
            assert key in found, where
            assert_holds(found[key], expected[key], f"{where}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for at, pair in enumerate(zip(found, expected, strict=True)):
            assert_holds(*pair, f"{where}[{at}]")
    else:
        assert found == (pytest.approx(expected, nan_ok=True) if type(expected) is float else expected), where


@pytest.mark.parametrize("name", sorted(path.stem for path in PICKLES.glob("*.joblib")))
def test_a_pickle_gives_what_it_gave(name, observed):
    if needed := other_libraries(name):
        pytest.skip(f"It needs {', '.join(needed)}.")
    folder, errors = observed
    assert (folder / f"{name}.json").exists(), errors
    found = json.loads((folder / f"{name}.json").read_text(encoding="utf-8"))
    expected = dict(EXPECTED[name]["gives"])
    if name.startswith("search"):  # 0.1.0 left dropped candidates out of this, and had another interval.
        now, then = found["corrected"], expected.pop("corrected")
        assert now["low"] <= then["estimate"] <= now["high"]
        assert now["best_score"] == pytest.approx(then["best_score"])
    assert_holds(found, expected, name)


def test_every_name_in_the_pickles_is_found_whatever_the_libraries():
    names = sorted({name for each in EXPECTED.values() for name in each["names"]})
    # In the pickle format, "cMODULE\nNAME\n." loads one global.
    pickles = ["c{}\n{}\n.".format(*name.split(":")) for name in names]
    code = "import pickle, sys; [pickle.loads(each.encode()) for each in sys.argv[1:]]"
    done = subprocess.run([sys.executable, "-c", code, *pickles], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
