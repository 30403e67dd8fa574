"""The source of a script: whose a file is, which statements lead to a line, and finding them again after an edit."""

from __future__ import annotations

import ast
import enum
import functools
import os
import sys
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from ... import resume
from ..files import journal

Site = dict[str, Any]  # a statement, described so that it can be found again: see `describe`
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")

_STANDARD = os.path.dirname(os.__file__) + "/"
_AGENT = os.path.dirname(os.path.dirname(resume.__file__))


class Owner(enum.Enum):
    USER = enum.auto()
    LIBRARY = enum.auto()
    RUNTIME = enum.auto()  # Python, PyTorch or the agent


@functools.cache
def _packages_in(folder: str) -> frozenset[str]:
    try:
        return frozenset(name.partition("-")[0] for name in os.listdir(folder) if name.endswith(".dist-info"))
    except OSError:
        return frozenset()


def _is_among_packages(file: str) -> bool:
    """`pip install --target` puts packages in any folder, each beside its .dist-info."""
    folders = (each for each in map(str, sys.path) if each and file.startswith(each + "/"))
    return any(file[len(each) + 1 :].partition("/")[0] in _packages_in(each) for each in folders)


@functools.cache
def owner_of(file: str) -> Owner:
    _, is_installed, within = file.replace("/dist-packages/", "/site-packages/").rpartition("/site-packages/")
    torch = os.path.dirname(getattr(sys.modules.get("torch"), "__file__", None) or _AGENT)
    if file.startswith(("<", _AGENT + "/", torch + "/")) or (not is_installed and file.startswith(_STANDARD)):
        return Owner.RUNTIME
    return Owner.LIBRARY if is_installed or _is_among_packages(file) else Owner.USER


def owner_of_module(name: Any) -> Owner:
    file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__") if isinstance(name, str) else None
    return owner_of(file) if isinstance(file, str) else Owner.RUNTIME


def portable(file: str) -> str:
    """A name that is the same in a mirror. A script may be run or imported there by its real path."""
    path = os.path.normpath(journal.absolute(file))
    if resume.MIRROR_AREA:
        return path.removeprefix(resume.MIRROR_AREA + "/root").removeprefix(resume.USERS_FOLDER + "/")
    return journal.portable(path)


@functools.cache
def text_of(file: str) -> bytes:
    """The file as it was first read, since the user may edit it while it runs. Empty if it cannot be read."""
    try:
        with open(journal.absolute(file), "rb") as stream:
            return stream.read()
    except OSError:
        return b""


def checksum_of(file: str) -> int:
    return zlib.crc32(text_of(portable(file)))


@functools.cache
def tree_of(file: str) -> ast.Module:
    return ast.parse(text_of(file))


class Step(NamedTuple):
    statement: Any
    block: str  # the statement's block in which the next step is, or "" for the last step

    def is_loop(self) -> bool:
        return isinstance(self.statement, (ast.For, ast.While)) and self.block == "body"


class Route(NamedTuple):
    """The statements that lead from the top of a function, or of a module, to one statement."""

    function: str  # with the classes and functions around it: "Trainer.fit"; "" for a module
    steps: tuple[Step, ...]

    def loops(self) -> list[Any]:
        return [step.statement for step in self.steps if step.is_loop()]


def _routes(holder: Any, function: str = "", steps: tuple[Step, ...] = ()) -> Iterator[Route]:
    """A route to each statement within `holder`, the inner ones first."""
    is_scope = isinstance(holder, (ast.Module, ast.ClassDef, *FUNCTIONS))
    for block in BLOCKS:
        for statement in getattr(holder, block, ()):
            before = () if is_scope else (*steps, Step(holder, block))
            is_named = isinstance(statement, (ast.ClassDef, *FUNCTIONS))
            yield from _routes(statement, f"{function}.{statement.name}".lstrip(".") if is_named else function, before)
            if isinstance(statement, ast.stmt):
                yield Route(function, (*before, Step(statement, "")))


def header_of(statement: Any) -> list[ast.AST]:
    """A statement's parts, without its blocks."""
    parts = [value for name, value in ast.iter_fields(statement) if name not in BLOCKS]
    return [
        each for part in parts for each in (part if isinstance(part, list) else [part]) if isinstance(each, ast.AST)
    ]


def _calls(statement: Any) -> list[str]:
    calls = [node.func for part in header_of(statement) for node in ast.walk(part) if isinstance(node, ast.Call)]
    return sorted({getattr(called, "attr", None) or getattr(called, "id", "") for called in calls})


def _fingerprint(statement: Any) -> int:
    return zlib.crc32(" ".join(map(ast.unparse, header_of(statement))).encode())


@functools.cache
def route_to(file: str, line: int) -> Route | None:
    routes = [
        route
        for route in _routes(tree_of(portable(file)))
        if route.steps[-1].statement.lineno <= line <= route.steps[-1].statement.end_lineno
    ]
    return next((route for route in routes[:2] if _calls(route.steps[-1].statement)), routes[0] if routes else None)


def _shape(route: Route) -> Site:
    return {
        "function": route.function,
        "loops": [type(loop).__name__ for loop in route.loops()],
        "calls": _calls(route.steps[-1].statement),
        "fingerprints": [_fingerprint(step.statement) for step in route.steps],
    }


@functools.cache
def describe(file: str, line: int) -> Site:
    """The site holds no text of the script's but the names of functions, since a line may have a secret."""
    route: Any = route_to(file, line)
    shape = _shape(route)
    twins = [
        each for each in _routes(tree_of(portable(file))) if each.function == route.function and _shape(each) == shape
    ]
    return {"file": portable(file), "line": line, "twin": twins.index(route), **shape}


def find(tree: ast.Module, site: Site) -> Route | None:
    """Finds the site's statement in a source that may have been edited: by its function, loops and calls."""
    scored = []
    for route in _routes(tree):
        shape = _shape(route) if route.function == site["function"] else None
        if shape and shape["loops"] == site["loops"]:
            is_same = shape["fingerprints"][-1] == site["fingerprints"][-1]
            calls = len(set(shape["calls"]) & set(site["calls"]))
            if is_same or calls:
                scored.append(((is_same, calls, len(set(shape["fingerprints"]) & set(site["fingerprints"]))), route))
    best = [route for score, route in scored if score == max(score for score, _ in scored)]
    return best[min(site["twin"], len(best) - 1)] if best else None


@functools.cache
def names_assigned_in(statement: ast.AST) -> frozenset[str]:
    """The variables that a statement assigns to, as a whole or by a subscript."""
    names = set()
    for node in ast.walk(statement):
        if isinstance(getattr(node, "ctx", None), ast.Store):
            while isinstance(node, ast.Subscript):
                node = node.value
            if isinstance(node, ast.Name):
                names.add(node.id)
    return frozenset(names)
