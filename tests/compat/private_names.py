"""Finds the private names that a source file uses but that parsearch does not define."""

import ast
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

PACKAGE = Path(find_spec("parsearch").origin).parent

#: Documented by Python, in spite of the underscore.
DOCUMENTED = {"_replace", "_asdict", "_fields", "_make", "_exit", "_getframe"}
#: What a subclass of scikit-learn's searches has to call or override.
SUBCLASSING = {
    "_search",
    "_search_successive_halving",
    "_parameter_constraints",
    "_validate_params",
    "_run_search",
    "_generate_candidate_params",
    "_get_scorers",
    "_get_routed_params_for_fit",
    "_check_input_parameters",
    "_check_refit_for_multimetric",
    "_checked_cv_orig",
    "_select_best_index",
    "_init_callback_context",
}
_BY_NAME = ("getattr", "hasattr", "setattr", "delattr")


def _imported(node):
    """The parts of an import from another library, or of a dotted path to one in a string."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        module = getattr(node, "module", None)
        paths = [f"{module}.{alias.name}" if module else alias.name for alias in node.names]
    elif isinstance(node, ast.Constant) and re.fullmatch(r"[a-z]\w*(\.\w+)+", str(node.value)):
        paths = [node.value]
    else:
        paths = []
    return [part for path in paths if not path.startswith("parsearch.") for part in path.split(".")]


def _accessed(node):
    """Attributes, whether after a dot, as a keyword, or by their name in a string."""
    if isinstance(node, ast.Call):
        by_name = node.args[1:2] if getattr(node.func, "id", None) in _BY_NAME else []
        return [each.arg for each in node.keywords] + [getattr(each, "value", None) for each in by_name]
    if isinstance(node, ast.Subscript):
        return [getattr(node.slice, "value", None)]
    return [node.attr] if isinstance(node, ast.Attribute) else []


def _defined(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield node.name
        elif isinstance(node, ast.ClassDef):
            yield node.name
            for line in node.body:
                for target in getattr(line, "targets", [getattr(line, "target", None)]):
                    yield getattr(target, "id", None)
        elif isinstance(getattr(node, "ctx", None), ast.Store) and ast.unparse(node).startswith("self."):
            yield getattr(node, "attr", None)


def guarded(path):
    """The adapters, and the rules with their table, which run only on known releases."""
    inner = path.relative_to(PACKAGE).as_posix()
    return inner.startswith(("_compat/", "sharing/rules/", "sharing/registry.py"))


@cache
def unguarded_files():
    return {path: ast.parse(path.read_text()) for path in sorted(PACKAGE.rglob("*.py")) if not guarded(path)}


@cache
def _own_names():
    return {name for tree in unguarded_files().values() for name in _defined(tree)}


def _private(tree, mentioned):
    names = {name for node in ast.walk(tree) for name in mentioned(node) if isinstance(name, str)}
    return {name for name in names if re.fullmatch(r"_[A-Za-z]\w*", name)} - DOCUMENTED - SUBCLASSING


def private_names(tree):
    return _private(tree, _imported) | _private(tree, _accessed)


def foreign_names(tree):
    return _private(tree, _imported) | (_private(tree, _accessed) - _own_names())
