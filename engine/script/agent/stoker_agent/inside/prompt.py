"""Runs the user's Python in the script's own frame, while the script waits at a barrier or has crashed."""

from __future__ import annotations

import ast
import contextlib
import io
import signal
import sys
import threading
import traceback
from types import FrameType
from typing import Any

from .. import lines
from ..checks.seen import calls
from ..core import barrier, events, signals
from ..core.agent import agent
from ..core.link import Message
from ..core.subscribers import Subscriber
from ..resume.place import value_stack
from ..resume.state import generators

MOST_CHARACTERS = 12_000
MISSING = object()


class Interrupted(BaseException):
    """Whoever asked has stopped waiting."""


def _versions() -> list[Any]:
    """These change when a weight is changed in place."""
    return [each._version for group in agent.groups() for each in group.parameters]


def _execute(code: str, variables: dict[str, Any]) -> bool:
    """Prints the value of a last expression, as Python's own prompt does. Returns whether it had other statements."""
    body = ast.parse(code, "<prompt>").body
    last = body.pop() if body and isinstance(body[-1], ast.Expr) else None
    exec(compile(ast.Module(body, []), "<prompt>", "exec", dont_inherit=True), variables)
    if isinstance(last, ast.Expr):
        value = eval(compile(ast.Expression(last.value), "<prompt>", "eval", dont_inherit=True), variables)
        if value is not None:
            variables["_"] = value
            print(repr(value))
    targets = (node for each in body for node in ast.walk(each) if isinstance(node, (ast.Attribute, ast.Subscript)))
    return any(isinstance(node.ctx, (ast.Store, ast.Del)) for node in targets)


class Prompt:
    def __init__(self) -> None:
        self._own: dict[str, Any] = {}  # the names that were made at the prompt, which the script does not see
        self._crash_frames: list[FrameType] = []
        self._is_running = False

    def _interrupt(self, *_: Any) -> None:
        if self._is_running:
            self._is_running = False
            raise Interrupted

    def _scopes(self) -> list[tuple[FrameType, dict[str, Any]]]:
        """The innermost frame comes first. Its callers' variables are in reach too."""
        frames = self._crash_frames or list(lines.user_frames())
        read = (lambda frame: dict(frame.f_locals)) if self._crash_frames else lines.locals_of
        return [(frame, {} if frame.f_code.co_name == "<module>" else read(frame)) for frame in frames]

    def _store(self, name: str, value: Any, scopes: list[Any], module: dict[str, Any]) -> bool:
        """Returns whether the variable is the script's."""
        frame = next((frame for frame, variables in scopes if name in variables), None)
        if name == "_" or self._crash_frames or (frame is None and name not in module):
            self._own[name] = value
            return False
        if frame:
            value_stack.set_variables(frame, {name: value})
        else:
            module[name] = value
        return True

    def _run_guarded(self, code: str, variables: dict[str, Any]) -> tuple[bool, bool]:
        """Returns whether it has failed, and whether it has assigned to a part of something."""
        try:
            try:
                self._is_running = True
                return False, _execute(code, variables)
            finally:
                self._is_running = False
        except Interrupted:
            print("interrupted")
        except (Exception, SystemExit) as error:
            print("".join(traceback.format_exception_only(type(error), error)), end="")
        return True, False

    def run(self, code: str) -> Message:
        """The random generators are put back afterwards, so that looking changes no result."""
        scopes = self._scopes()
        module = scopes[0][0].f_globals if scopes else vars(sys.modules["__main__"])
        before = {"torch": sys.modules["torch"], **vars(sys.modules["__main__"]), **module}
        for _, variables in reversed(scopes):
            before.update(variables)
        before.update(self._own)
        variables, output, versions = dict(before), io.StringIO(), _versions()
        if threading.current_thread() is threading.main_thread():
            signal.signal(signals.INTERRUPT, self._interrupt)
        with contextlib.ExitStack() as stack:
            stack.callback(generators.set_global_states, generators.global_states())
            stack.callback(setattr, calls.watcher, "is_inside", calls.watcher.is_inside)
            stack.callback(setattr, sys, "stdin", sys.stdin)
            calls.watcher.is_inside, sys.stdin = True, io.StringIO()
            stack.enter_context(contextlib.redirect_stdout(output))
            stack.enter_context(contextlib.redirect_stderr(output))
            has_failed, has_changed = self._run_guarded(code, variables)
        for name, value in variables.items():
            if before.get(name, MISSING) is not value and name != "__builtins__":
                has_changed |= self._store(name, value, scopes, module)
        text = output.getvalue().rstrip("\n").encode(errors="backslashreplace").decode().replace("\0", "\\x00")
        text = text if len(text) <= MOST_CHARACTERS else f"{text[:MOST_CHARACTERS]}\n... ({len(text)} characters)"
        return {"text": text, "failed": has_failed, "changed": has_changed or versions != _versions()}

    def wait_after_crash(self, error: Exception) -> None:
        """The host lets the script go at once, unless a dashboard is open."""
        steps = [pair for pair in traceback.walk_tb(error.__traceback__) if lines.is_users(pair[0].f_code.co_filename)]
        if not steps:
            return
        self._crash_frames = [frame for frame, _ in reversed(steps)]
        place = lines.Line(steps[-1][0].f_code.co_filename, steps[-1][1])
        summary = traceback.format_exception_only(type(error), error)[-1].partition("\n")[0]
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(AttributeError, OSError, ValueError):
                stream.flush()
        barrier.offer("crashed", None, error=summary.encode(errors="replace").decode()[:300], place=str(place))


prompt = Prompt()
subscriber = Subscriber("the prompt after a crash")
subscriber.subscribe(events.crashed, prompt.wait_after_crash)
