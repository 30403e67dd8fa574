"""Compiling a resumed script so that it goes straight to the saved place. Line numbers stay as they are.

Only the functions that were on the stack change. They call the run-up's guide, under the name GUIDE:

    guide.arrive(k)                           before the k-th loop on the way
    for x in guide.loop(k, items):            while guide.leads(level) or condition:
        guide.enter(k)
        if not guide.leads(level): continue   for each jump that would miss the update
        if guide.branch(level, test, True):   for each `if` around the update
            optimizer.step()

The loops of the script's earlier phases end after one update. Once the run-up is over, all these calls do nothing.
"""

from __future__ import annotations

import ast
import builtins
import os
import runpy
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

from ...core import tracebacks
from .. import Unresumable
from . import source
from .source import Route, Site

GUIDE = "__stoker__"


def _parsed(text: str, at: Any, **parts: Any) -> Any:
    """Parses one statement, places it at the line of `at`, and puts the nodes of `parts` in for their names."""

    class Filling(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> Any:  # noqa: N802
            return parts.get(node.id, node)

    statement = ast.parse(text).body[0]
    for node in ast.walk(statement):
        if "lineno" in node._attributes:
            vars(node).update(lineno=at.lineno, end_lineno=at.lineno, col_offset=0, end_col_offset=0)
    return Filling().visit(statement)


def _insert_before(tree: ast.AST, statement: Any, text: str) -> None:
    for holder in ast.walk(tree):
        for block in source.BLOCKS:
            statements = getattr(holder, block, None)
            if isinstance(statements, list) and statement in statements:
                statements.insert(statements.index(statement), _parsed(text, statement))
                return


def _disarm_jumps(statements: list[Any], level: int, kinds: tuple[type, ...], route: Route) -> None:
    """Guards the jumps among these statements, except those inside another loop or function, or on the route."""
    for at, statement in enumerate(statements):
        if statement is route.steps[-1].statement:
            continue
        if isinstance(statement, kinds):
            statements[at] = _parsed(f"if not {GUIDE}.leads({level}): pass", statement)
            statements[at].body = [statement]
        elif not isinstance(statement, (ast.For, ast.While, ast.ClassDef, *source.FUNCTIONS)):
            for block in source.BLOCKS:
                _disarm_jumps(getattr(statement, block, []), level, kinds, route)


def _guide(tree: ast.Module, route: Route, level: int, first_loop: int) -> None:
    """`first_loop` counts the loops of the outer frames."""
    number = first_loop
    for (statement, block), (following, _) in zip(route.steps, route.steps[1:]):
        if isinstance(statement, (ast.For, ast.While)) and block == "body":
            _insert_before(tree, statement, f"{GUIDE}.arrive({number})")
            if isinstance(statement, ast.For):
                statement.iter = _parsed(f"{GUIDE}.loop({number}, items)", statement, items=statement.iter).value
            else:
                statement.test = _parsed(f"{GUIDE}.leads({level}) or test", statement, test=statement.test).value
            _disarm_jumps(statement.body, level, (ast.Break,), route)
            statement.body.insert(0, _parsed(f"{GUIDE}.enter({number})", statement))
            number += 1
        elif isinstance(statement, ast.If) and number:
            call = f"{GUIDE}.branch({level}, test, {block == 'body'})"
            statement.test = _parsed(call, statement, test=statement.test).value
        if number:
            statements = getattr(statement, block)
            earlier = statements[: statements.index(following)]
            _disarm_jumps(earlier, level, (ast.Continue, ast.Return), route)
            statements[: len(earlier)] = earlier


def _shorten(tree: ast.Module, loop: Any, level: int | None) -> None:
    """`level` is that of the loop's function, if it is also on the way to the saved place."""
    _insert_before(tree, loop, f"{GUIDE}.begin_phase({id(loop)})")
    loop.body.insert(0, _parsed(f"if {GUIDE}.ends_phase({id(loop)}, {level}): break", loop))


class Rewriter:
    def __init__(self, sites: list[Site], phases: list[Site], refuse: Callable[[str], None]) -> None:
        self._sites, self._phases, self._refuse = sites, phases, refuse
        self._files = {site["file"] for site in sites + phases}
        self.routes: dict[int, Route] = {}  # by level, in the source as it is now

    def _find(self, tree: ast.Module, site: Site) -> Route:
        route = source.find(tree, site)
        if route is None:
            raise Unresumable(
                f"{site['file']} no longer has the statement that was at line {site['line']}, inside the same loops"
                f" of {site['function'] or 'its top level'}"
            )
        return route

    def _rewrite(self, file: str) -> ast.Module:
        tree = ast.parse(source.text_of(file), file)
        routes = {level: self._find(tree, site) for level, site in enumerate(self._sites) if site["file"] == file}
        phases = [source.find(tree, site) for site in self._phases if site["file"] == file]
        levels = {loop: level for level, route in routes.items() for loop in route.loops()}
        for level, route in routes.items():
            _guide(tree, route, level, sum(len(site["loops"]) for site in self._sites[:level]))
        for loop in {loop for route in phases if route for loop in route.loops()}:
            _shorten(tree, loop, levels.get(loop))
        self.routes.update(routes)
        return tree

    def compile(self, path: Any) -> CodeType | None:
        """Returns None for a file that needs no change, or that has a syntax error, which Python then reports."""
        file = source.portable(os.path.abspath(path))
        try:
            return compile(self._rewrite(file), path, "exec", dont_inherit=True) if file in self._files else None
        except SyntaxError:
            return None
        except Unresumable as error:
            self._refuse(str(error))
            return None

    def _take_main(self, path: str) -> None:
        """Python compiles `python train.py` in C, unless a path hook claims the file as it would a zip file."""
        code = self.compile(path)
        if code is None:
            return
        run_module = runpy._run_module_as_main  # type: ignore[attr-defined]

        def claim(given: str) -> Any:
            if os.path.abspath(given) != path:
                raise ImportError
            return object()

        def run(*_: Any) -> None:
            runpy._run_module_as_main = run_module  # type: ignore[attr-defined]
            sys.path_hooks.remove(claim)
            sys.path_importer_cache.pop(sys.path[0], None)
            sys.path[:1] = [] if getattr(sys.flags, "safe_path", False) else [os.path.dirname(os.path.realpath(path))]
            variables = vars(sys.modules["__main__"])
            variables.update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
            try:
                exec(code, variables)
            except BaseException as error:
                tracebacks.hide_frames(error)
                raise

        sys.path_hooks.insert(0, claim)
        runpy._run_module_as_main = run  # type: ignore[attr-defined]

    def install(self, guide: object) -> None:
        """Takes over the three ways in which a file is compiled: by an import or -m, by runpy, and as the script."""
        setattr(builtins, GUIDE, guide)
        get_code = SourceFileLoader.get_code

        def get_rewritten(loader: SourceFileLoader, name: str) -> CodeType | None:
            return self.compile(loader.path) or get_code(loader, name)

        SourceFileLoader.get_code = get_rewritten  # type: ignore[method-assign,assignment]
        vars(runpy)["compile"] = lambda text, path, *rest: self.compile(path) or compile(text, path, *rest)
        self._take_main(os.path.abspath(sys.argv[0]))
