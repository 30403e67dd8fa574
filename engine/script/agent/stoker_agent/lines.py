"""The user's own lines: those on the stack, and those that a search of the source finds."""

from __future__ import annotations

import ast
import linecache
import os
import re
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple

from . import resume
from .resume.place import source, value_stack


class Line(NamedTuple):
    file: str
    number: int

    def __str__(self) -> str:
        return f"{shown_name(self.file)}:{self.number}"


def is_users(file: str) -> bool:
    return source.owner_of(file) is source.Owner.USER


def shown_name(file: str) -> str:
    return source.portable(file) if resume.is_on() else file.removeprefix(os.getcwd() + "/")


def user_frames() -> Iterator[FrameType]:
    """The innermost comes first."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if is_users(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def locals_of(frame: FrameType) -> dict[str, Any]:
    """A module's top level has none."""
    return value_stack.variables(frame) if frame.f_code.co_name != "<module>" else {}


def line_of(frame: FrameType) -> Line:
    return Line(frame.f_code.co_filename, frame.f_lineno)


def user_stack() -> tuple[Line, ...]:
    return tuple(map(line_of, user_frames()))


def user_line() -> Line | None:
    """The innermost line on the stack that is in the user's own code."""
    return next(map(line_of, user_frames()), None)


def is_called_by_user() -> bool:
    """Whether the user's code has called PyTorch itself, and not through another library."""
    frame: FrameType | None = sys._getframe()
    while frame and source.owner_of(frame.f_code.co_filename) is source.Owner.RUNTIME:
        frame = frame.f_back
    return frame is not None and is_users(frame.f_code.co_filename)


def text_of(line: Line) -> str:
    return linecache.getline(*line).rstrip()


def describe(line: Line | None) -> dict[str, Any]:
    """The keys with which a message names a line."""
    return {"file": shown_name(line.file), "line": line.number, "source": text_of(line)} if line else {}


def user_files() -> list[str]:
    """Those on the stack come first."""
    modules = (vars(each).get("__file__") for each in list(sys.modules.values()) if type(each) is type(sys))
    files = [*(line.file for line in user_stack()), *(each for each in modules if isinstance(each, str))]
    return [file for file in dict.fromkeys(files) if file.endswith(".py") and is_users(file)]


def nodes_in(files: list[str] | None = None) -> Iterator[tuple[str, Any]]:
    """The nodes of the syntax trees of those files, or of all the user's."""
    for file in user_files() if files is None else files:
        yield from ((file, node) for node in ast.walk(source.tree_of(source.portable(file))))


def name_of(node: ast.AST) -> str:
    """The last name in `a.b.c`, or ""."""
    return getattr(node, "attr", None) or getattr(node, "id", "")


def search(pattern: str, files: list[str] | None = None) -> list[Line]:
    """The lines whose code matches, leaving out comments and imports."""
    matches = re.compile(pattern).search
    return [
        Line(file, number)
        for file in (user_files() if files is None else files)
        for number, text in enumerate(linecache.getlines(file), 1)
        if matches(text.partition("#")[0]) and not text.lstrip().startswith(("import ", "from "))
    ]


def first(pattern: str) -> Line | None:
    return next(iter(search(pattern)), None)


def only(pattern: str) -> Line | None:
    """The line that matches, if there is just one."""
    matches = search(pattern)
    return matches[0] if len(matches) == 1 else None


def refine(line: Line | None, mentions: str, elsewhere: str) -> Line | None:
    """Keeps a line that mentions the first pattern. Any other, such as `model(x)`, gives way to where a layer or
    a loss was set up: the last line that matches the second."""
    if line and re.search(mentions, code_of(line)):
        return line
    matches = search(elsewhere)
    return matches[-1] if matches else line


def route_to(line: Line) -> source.Route | None:
    return source.route_to(*line)


def code_of(line: Line) -> str:
    """The whole statement at that line, without any block under it."""
    route = route_to(line)
    return " ".join(map(ast.unparse, source.header_of(route.steps[-1].statement))) if route else ""


def scope_around(line: Line) -> Any:
    """The function that has the line or, at the top level, the innermost loop or `with` block. It may be None."""
    spans = [
        node
        for _, node in nodes_in([line.file])
        if isinstance(node, (*source.FUNCTIONS, ast.For, ast.While, ast.With))
        and node.lineno <= line.number <= (node.end_lineno or 0)
    ]
    functions = [node for node in spans if isinstance(node, source.FUNCTIONS)]
    return (functions or spans or [None])[-1]


def names_read_at(line: Line) -> list[str]:
    route = route_to(line)
    parts = source.header_of(route.steps[-1].statement) if route else []
    nodes = (node for part in parts for node in ast.walk(part))
    return [name_of(node) for node in nodes if isinstance(getattr(node, "ctx", None), ast.Load) and name_of(node)]


def assignment_of(name: str, near: Line) -> Line | None:
    """The last statement before that line that assigns to the name, or else the first after it."""
    numbers = sorted(
        node.lineno
        for _, node in nodes_in([near.file])
        if isinstance(node, ast.Assign)
        and any(name_of(part) == name for target in node.targets for part in ast.walk(target))
    )
    earlier = [number for number in numbers if number < near.number]
    return Line(near.file, earlier[-1] if earlier else numbers[0]) if numbers else None


def origin(line: Line | None, called: str = "") -> Line | None:
    """Where the first argument of a call at that line was assigned. If that is not known, the line itself."""
    route = route_to(line) if line else None
    parts = source.header_of(route.steps[-1].statement) if route else []
    calls = [node for part in parts for node in ast.walk(part) if isinstance(node, ast.Call)]
    for call in calls:
        given = [*call.args, *(each.value for each in call.keywords)]
        if line and given and re.search(called, name_of(call.func)) and name_of(given[0]):
            return assignment_of(name_of(given[0]), line) or line
    return line
