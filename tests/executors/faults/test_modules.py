"""Fits see the user's modules as the caller has them. Each model's score is what it read from them."""

import importlib
import pickle
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import cloudpickle
import numpy as np
import pytest
from sklearn.dummy import DummyRegressor

from benchmarks.common.processes import wait_for
from parsearch import BayesSearchCV, GridSearchCV, cross_val_score, cross_validate
from parsearch.executors.modules.sending import Packer

X, y = np.zeros((8, 1)), np.arange(8.0)
NUMBERS = count()
MODEL = """
from sklearn.base import BaseEstimator

class Model(BaseEstimator):
    factor = 1
    def __init__(self, a=0):
        self.a = a
    def fit(self, X, y):
        self.value_ = read() * self.factor
        return self
    def score(self, X, y):
        return self.value_
    def get_params(self, deep=True):
        return super().get_params(deep)
"""


class Project:
    """A package with a name of its own, which ``PACKAGE`` stands for in its code."""

    def __init__(self, folder):
        self.name = f"project_{next(NUMBERS)}"
        self.folder = folder / self.name
        self.folder.mkdir()
        self.write("__init__", "")

    def write(self, name, code):
        (self.folder / f"{name}.py").write_text(textwrap.dedent(code).replace("PACKAGE", self.name))
        importlib.invalidate_caches()

    def load(self, name, code):
        self.write(name, code)
        return importlib.import_module(f"{self.name}.{name}")

    def model(self, code):
        return self.load("model", MODEL + textwrap.dedent(code))


@pytest.fixture(scope="module")
def folder(tmp_path_factory, client):
    folder = str(tmp_path_factory.mktemp("modules"))
    client.run(lambda: sys.path.append(folder))
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setattr(sys, "dont_write_bytecode", True)
        yield tmp_path_factory.getbasetemp() / folder
    client.run(lambda: sys.path.remove(folder))


@pytest.fixture
def project(folder):
    return Project(folder)


@pytest.fixture(params=["default", "client"])
def on(request, client):
    return {"client": client} if request.param == "client" else {}


def seen(module, on):
    (value,) = set(cross_val_score(module.Model(), X, y, cv=4, error_score="raise", **on))
    return value


CHANGES = {
    "global": ("K = 1\ndef read(): return K", "m.K = 2"),
    "dict": ("D = {'a': [1]}\ndef read(): return sum(D['a'])", "m.D['a'].append(1)"),
    "long list": ("L = [0] * 999 + [1]\ndef read(): return sum(L)", "m.L[5] = 1"),
    "array": ("import numpy as np\nA = np.ones(10**5)\ndef read(): return A[7]", "m.A[7] = 2"),
    "class attribute": ("def read(): return 1", "m.Model.factor = 2"),
    "function": ("def read(): return 1", "m.read = lambda: 2"),
    "method": ("def read(): return 1", "m.Model.score = lambda self, X, y: 2"),
    "default": ("def read(k=1): return k", "m.read.__defaults__ = (2,)"),
    "deleted": ("K = 1\ndef read(): return globals().get('K', 2)", "del m.K"),
    "other module": ("from . import settings\ndef read(): return settings.K", "settings.K = 2"),
    "shared dict": ("from .settings import D\ndef read(): return D['k']", "settings.D['k'] = 2"),
    "inner import": ("def read():\n from .settings import K\n return K", "settings.K = 2"),
    "import by name": (
        "import importlib\ndef read(): return importlib.import_module('PACKAGE.settings').K",
        "settings.K = 2",
    ),
    "closure": (
        "def make(k):\n def put(new):\n  nonlocal k\n  k = new\n return put, lambda: k\nput, read = make(1)",
        "m.put(2)",
    ),
    "cached": (
        "import functools\nK = 1\n@functools.cache\ndef read(): return K",
        "m.K = 2; m.read.cache_clear()",
    ),
    "beside a lock": (
        """
        import sqlite3, threading
        class Store:
            def __init__(self):
                self.lock, self.k, self.database = threading.Lock(), 1, sqlite3.connect(":memory:")
        STORE = Store()
        def read():
            with STORE.lock:
                return STORE.database.execute("SELECT ?", [STORE.k]).fetchone()[0]
        """,
        "m.STORE.k = 2",
    ),
    "identities": (
        """
        import contextlib, dataclasses, enum, functools, logging, typing
        from os import environ
        UNSET, LOG = object(), logging.getLogger(__name__)
        class Mode(enum.IntEnum):
            ONE, TWO = 1, 2
        class Pair(typing.NamedTuple):
            left: int = 0
        @dataclasses.dataclass(frozen=True, slots=True)
        class Options:
            mode: Mode = Mode.ONE
            extra: list = dataclasses.field(default_factory=list)
        @functools.singledispatch
        def number(value): return 0
        @number.register
        def _(value: Mode): return value.value
        @contextlib.contextmanager
        def options(): yield dataclasses.replace(OPTIONS)
        OPTIONS = Options()
        def read(given=UNSET):
            assert given is UNSET and Options().extra == [] and "PARSEARCH_CHILD" in environ
            with options() as chosen:
                return number(chosen.mode) + Pair().left
        """,
        "m.OPTIONS = m.Options(m.Mode.TWO)",
    ),
}


@pytest.mark.parametrize("kind", CHANGES)
def test_a_change_between_searches_reaches_the_fits(project, on, kind):
    code, change = CHANGES[kind]
    settings = project.load("settings", "K = 1\nD = {'k': 1}")
    module = project.model(code)
    assert seen(module, on) == 1
    exec(change, {"m": module, "settings": settings})
    assert seen(module, on) == 2


@pytest.mark.parametrize(
    "edit",
    [MODEL + "    factor = 5\ndef read(): return 7", MODEL.replace("Model", "Renamed"), "def read(:"],
    ids=["changed", "renamed", "broken"],
)
def test_an_edit_that_is_not_loaded_is_not_run(project, on, edit):
    module = project.model("def read(): return 1")
    project.write("model", edit)
    assert seen(module, on) == 1


def test_a_module_that_only_fits_import_is_read_again_after_an_edit(project, on):
    module = project.model("def read():\n from .late import K\n return K")
    for value in (1, 22):
        project.write("late", f"K = {value}")
        assert seen(module, on) == value


def test_a_module_that_only_fits_import_sees_the_callers_settings(project, on):
    project.load("settings", "K = 1").K = 2
    project.write("late", "from .settings import K")
    module = project.model("def read():\n from . import late\n return late.K")
    assert seen(module, on) == 2
    assert f"{project.name}.late" not in sys.modules


def test_autoreload_in_ipython(processes):
    script = processes.folder / "script.py"
    script.write_text(f"""
import os, pathlib, numpy as np, parsearch
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

shell = InteractiveShell.instance(config=Config(HistoryManager={{"enabled": False}}))
shell.run_cell("%load_ext autoreload\\n%autoreload 2").raise_error()
file = pathlib.Path(__file__).with_name("edited.py")
for value in (1, 22):
    file.write_text({MODEL!r} + f"def read(): return {{value}}")
    os.utime(file, (2e9 + value, 2e9 + value))
    shell.run_cell("import edited").raise_error()
    shell.run_cell("model = edited.Model()").raise_error()
    scores = parsearch.cross_val_score(shell.user_ns["model"], np.zeros((8, 1)), np.zeros(8))
    assert set(scores) == {{value}}, scores
""")
    caller = processes.python(script, IPYTHONDIR=str(processes.folder))
    assert caller.wait(120) == 0, processes.output.read_text()


def test_a_reload_during_another_search(project, on):
    module = project.model("def read(): return 1")
    started, reloaded = threading.Event(), threading.Event()
    pause = lambda result: (started.set(), reloaded.wait(60))  # noqa: E731
    first = GridSearchCV(module.Model(), {"a": range(30)}, cv=2, on_result=pause, **on)
    with ThreadPoolExecutor() as threads:
        running = threads.submit(first.fit, X, y)
        try:
            wait_for(started.is_set)
            project.write("model", MODEL + "def read(): return 22")
            assert seen(importlib.reload(module), on) == 22
        finally:
            reloaded.set()
        assert set(running.result().cv_results_["mean_test_score"]) == {1}


def test_upload_file(client, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    file = tmp_path / "uploaded_model.py"
    for value in (1, 22):
        file.write_text(MODEL + f"def read(): return {value}")
        importlib.invalidate_caches()
        module = importlib.reload(importlib.import_module(file.stem))
        client.upload_file(str(file))
        assert seen(module, {"client": client}) == value


def test_a_candidate_that_is_proposed_later_brings_its_module(project):
    module = project.load("values", "K = 1\ndef value(): return K")
    module.K = 2
    host = project.model("def read(): return 1\nModel.score = lambda self, X, y: self.a()")
    search = BayesSearchCV(host.Model(), {"a": [module.value]}, n_iter=1, cv=2).fit(X, y)
    assert search.best_score_ == 2


def test_models_come_back_as_the_callers_own_and_nothing_is_altered(project, on):
    module = project.model("K = 1\ndef read():\n global K\n K += 1\n return 1")
    before = dict(vars(module)), dict(vars(module.Model)), cloudpickle.list_registry_pickle_by_value()
    models = cross_validate(module.Model(), X, y, cv=2, return_estimator=True, **on)["estimator"]
    models.append(GridSearchCV(module.Model(), {"a": [1]}, cv=2, **on).fit(X, y).best_estimator_)
    assert {type(pickle.loads(pickle.dumps(model))) for model in models} == {module.Model}
    members = {name: value for name, value in vars(module.Model).items() if name != "__slotnames__"}
    assert (vars(module), members, cloudpickle.list_registry_pickle_by_value()) == before


def test_what_cannot_be_sent_stops_only_the_fits_that_use_it(project, on):
    module = project.model("USE, SOURCE = False, None\ndef read(): return next(SOURCE) if USE else 1")
    module.SOURCE = (value for value in [2] * 9)
    assert seen(module, on) == 1
    module.USE = True
    with pytest.raises(RuntimeError, match=f"module '{module.__name__}'.*SOURCE.*generator"):
        cross_val_score(module.Model(), X, y, cv=2, **on)


def test_a_connection_that_opens_on_first_use_opens_again(project, on):
    module = project.model("""
        import sqlite3
        DATABASE = None
        def read():
            global DATABASE
            DATABASE = DATABASE or sqlite3.connect(":memory:")
            return DATABASE.execute("SELECT 3").fetchone()[0]
    """)
    assert module.read() == seen(module, on) == 3


def test_an_import_by_a_computed_name_is_named(project, client):
    project.load("settings", "K = 1").K = 2
    module = project.model("def read(): return __import__('PACKAGE.' + 'SETTINGS'.lower(), fromlist='K').K")
    with pytest.raises(RuntimeError, match=f"{project.name}.settings"):
        seen(module, {"client": client})


def test_a_large_global_that_no_code_names_is_not_sent(project):
    module = project.model("import numpy as np\nTABLE = np.ones(10**6)\ndef read(): return 1")
    packer = Packer(module.Model())
    packer.pack_job(None)
    assert packer.modules.nbytes < module.TABLE.nbytes / 100


@pytest.mark.parametrize("place", ["estimator", "candidate", "scorer", "wrapped"])
def test_another_version_of_a_library_is_named(project, client, monkeypatch, place):
    installed = project.folder / "site-packages"
    installed.mkdir()
    name = f"library_of_{project.name}"
    (installed / f"{name}.py").write_text(f"__version__ = '1.0'\n{MODEL}def read(*arguments): return 1")
    monkeypatch.syspath_prepend(installed)
    client.run(lambda: sys.path.append(str(installed)))
    library = importlib.import_module(name)
    wrapper = project.model(f"import {name}\ndef read(): return {name}.read()")
    search = {
        "estimator": GridSearchCV(library.Model(), {}),
        "candidate": GridSearchCV(DummyRegressor(), {"constant": [library.read]}),
        "scorer": GridSearchCV(DummyRegressor(), {}, scoring=library.read),
        "wrapped": GridSearchCV(wrapper.Model(), {}),
    }[place]
    library.__version__ = "2.0"
    with pytest.raises(RuntimeError, match=f"has {name} 1.0 where the caller has 2.0"):
        search.set_params(client=client, cv=2).fit(X, y)
