"""Run one of scikit-learn's installed test modules on parsearch's classes and functions.

To look into one failure, pass pytest's own options::

    python -m tests.search.parity.installed_suite sklearn.model_selection.tests.test_search \\
        sklearn.model_selection.GridSearchCV -- -k test_refit --tb=long
"""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

_PROJECT = Path(__file__).parents[3]


@dataclass(frozen=True)
class SuiteResult:
    """The tests that passed, and the reason for each that failed. Skipped tests are in neither."""

    passed: frozenset[str]
    failed: dict[str, str]

    @property
    def share_passed(self):
        return len(self.passed) / (len(self.passed) + len(self.failed))

    def assert_only_fails(self, differences, at_least=0.9):
        """Assert that exactly the `differences` fail, and that a share of `at_least` passes.

        A name without brackets stands for every parametrization of that test. One that this release of
        scikit-learn lacks is passed over.
        """
        unexpected = [
            f"{name}\n{reason}" for name, reason in self.failed.items() if not _names(name) & set(differences)
        ]
        assert not unexpected, f"{len(unexpected)} unexpected failures:\n\n" + "\n\n".join(unexpected)
        passing = {alias for name in self.passed for alias in _names(name)}
        stale = sorted(name for name in differences if name in passing)
        assert not stale, f"Listed as differences, but they do not (all) fail: {stale}"
        assert self.share_passed >= at_least, f"Only {self.share_passed:.1%} of the tests pass."


def _names(test):
    return {test, test.partition("[")[0]}


def run_installed_suite(module, swapped, *pytest_arguments, replacements_from="parsearch"):
    """Run the test `module` in a subprocess, where it is installed.

    Each dotted name in `swapped`, such as ``sklearn.ensemble.BaggingClassifier``, is replaced by the object
    of the same name in `replacements_from`.
    """
    swaps = [f"--swap={name}={replacements_from}.{name.rpartition('.')[2]}" for name in swapped]
    search_path = os.pathsep.join(filter(None, [str(_PROJECT), os.environ.get("PYTHONPATH")]))
    # The suite must meet default settings, not those of the pytest run that started it.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "outcomes.json")
        command = [sys.executable, "-m", "pytest", find_spec(module).origin, "-q", "--tb=short"]
        command += ["-c", os.devnull, "-p", "no:cacheprovider", "-p", "tests.search.parity.swap_plugin"]
        command += [f"--rootdir={folder}", f"--outcomes={report}", *swaps, *pytest_arguments]
        status = subprocess.run(command, cwd=folder, env=environment | {"PYTHONPATH": search_path}).returncode
        assert status in (0, 1), f"pytest could not run {module}: it ended with status {status}."
        assert report.exists(), f"pytest ended before it had run all of {module}."
        outcomes = json.loads(report.read_text())
    return SuiteResult(
        passed=frozenset(name for name, test in outcomes.items() if test["outcome"] == "passed"),
        failed={name: test["reason"] for name, test in outcomes.items() if test["outcome"] == "failed"},
    )


if __name__ == "__main__":
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    result = run_installed_suite(sys.argv[1], sys.argv[2:end], *sys.argv[end + 1 :])
    print(f"{result.share_passed:.1%} of the tests that ran passed.")
    sys.exit(bool(result.failed))
