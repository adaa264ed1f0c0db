"""The manual's examples run, its links lead somewhere, and it leaves nothing public out."""

import inspect
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest

import parsearch
from parsearch import report
from parsearch.cli import main

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]

# Commands run as written, in the page's own process, but with a short search wherever they set no length.
PRELUDE = """
from parsearch.cli import main as _main

def _command(arguments):
    short = {"run": {"n_iter": 3}, "compare": {"n_iter": 3, "seeds": 1}}
    assert not _main(arguments, standalone_mode=False, default_map=short)
"""


def blocks(page):
    """Each fenced block's language and text."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def commands(shell):
    """The arguments of each ``parsearch`` command."""
    lines = shell.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("parsearch ")]


def examples(page):
    """The page as Python statements. tests/kubernetes has the commands that need pods."""
    steps = []
    for language, text in blocks(page):
        if language == "python":
            steps.append(text)
        elif language == "sh":
            steps += [f"_command({each!r})" for each in commands(text) if "--kubernetes" not in each]
        elif language == "yaml":
            name = text.partition("\n")[0].removeprefix("# ")
            steps.append(f"with open({name!r}, 'w') as _file: _file.write({text!r})")
    return steps


def write_customers(folder):
    """The tables that the manual speaks of."""
    random, rows = np.random.default_rng(0), 80
    months = random.integers(1, 60, rows)
    table = pd.DataFrame(
        {
            "customer_id": [f"C{row:04}" for row in range(rows)],
            "months": months,
            "plan": random.choice(["basic", "plus"], rows),
            "postcode": random.choice([10115, 20095, 80331], rows),
            "churned": np.where(months + random.normal(0, 10, rows) < 25, "yes", "no"),
        }
    )
    table.to_csv(folder / "customers.csv", index=False)
    table.drop(columns="churned").head().to_excel(folder / "new.xlsx", index=False)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    write_customers(tmp_path)
    script = tmp_path / "example.py"
    script.write_text("\n".join([PRELUDE, *examples(page)]))
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_that_need_a_cluster_are_well_formed(page):
    for language, text in blocks(page):
        assert language in ("python", "py", "sh", "yaml", "text")
        if language == "py":
            compile(text, page.name, "exec")
        for name, *arguments in commands(text):
            main.commands[name].make_context(name, arguments)


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.*)", prose, flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\((.*?)\)", (ROOT / "README.md").read_text(), flags=re.MULTILINE)
    assert sorted(ROOT / name for name in listed) == PAGES[1:]


def code_words(text):
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`\n]+)`", text))))


def table_rows(text, name):
    """The words in code of the rows whose first cell has this name."""
    rows = [line for line in text.splitlines() if re.match(rf"\|[^|]*`{name}[`(]", line)]
    return code_words("\n".join(rows))


def namesake(name):
    import skopt
    from sklearn import ensemble, model_selection
    from sklearn.experimental import enable_halving_search_cv  # noqa: F401

    homes = (model_selection, ensemble, skopt, skopt.space)
    return next((getattr(home, name) for home in homes if hasattr(home, name)), None)


def keywords(thing):
    return set(inspect.signature(thing).parameters) if thing else set()


@pytest.mark.parametrize("name", [*parsearch.__all__, *report.__all__])
def test_the_api_page_has_each_name_and_its_own_keywords(name):
    page = (DOCS / "api.md").read_text()
    thing = getattr(report if name in report.__all__ else parsearch, name)
    assert name in table_rows(page, name)
    if not name.endswith("Error") and name not in table_rows(page, "OutOfFold"):  # Users make none of those.
        for keyword in keywords(thing) - keywords(namesake(name)) - table_rows(page, name):
            assert keyword in table_rows(page, keyword), f"{name}({keyword}=)"


def test_the_api_page_has_what_a_search_adds():
    from sklearn.datasets import load_iris
    from sklearn.naive_bayes import GaussianNB

    page, data = (DOCS / "api.md").read_text(), load_iris(return_X_y=True)
    ours, theirs = (
        kind(GaussianNB(), {}, n_jobs=1).fit(*data)
        for kind in (parsearch.GridSearchCV, namesake("GridSearchCV"))
    )
    added = [name for name in set(dir(ours)) - set(dir(theirs)) if not name.startswith("_")]
    assert "work_" in added
    for name in [*added, *vars(ours.work_)]:
        assert name in table_rows(page, name)
        if inspect.ismethod(method := getattr(ours, name, None)):
            assert keywords(method) - {"X", "y", "params"} <= table_rows(page, name)


@pytest.mark.parametrize("name", main.commands)
def test_the_manual_has_each_command_and_option(name):
    text = (DOCS / "command.md").read_text() + (DOCS / "kubernetes.md").read_text()
    spelt = set(re.findall(r"--[\w-]+", text))
    options = [option for option in main.commands[name].params if isinstance(option, click.Option)]
    assert f"parsearch {name}" in text
    assert not [option.opts for option in options if not spelt & set(option.opts)]


def test_make_bench_runs_every_benchmark():
    plan = ["make", "--dry-run", "--always-make", "bench"]
    printed = subprocess.run(plan, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    programs = (ROOT / "benchmarks").glob("*/__main__.py")
    assert set(re.findall(r"-m benchmarks\.(\w+)", printed)) == {path.parent.name for path in programs}
