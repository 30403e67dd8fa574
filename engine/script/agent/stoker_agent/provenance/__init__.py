"""Tells the host what makes this run: the user's source files, the packages' versions and the resolved arguments.

The host masks secrets before it stores any of it, in engine/script/record/ingredients.c.
"""

from __future__ import annotations

import os
import sys
from types import ModuleType
from typing import Any

from .. import lines, resume
from ..core import events, patching
from ..core.agent import agent
from ..core.subscribers import Subscriber
from ..resume.place import source
from . import arguments

MOST_SOURCE_BYTES = 4 << 20  # of all files together

subscriber = Subscriber("recording the code and the settings")
_sent: dict[str, Any] = {}
_has_trained = False


def _sources() -> dict[str, str]:
    """Each file is as it was when this was first called after its import, so a later edit does not count."""
    found, room = {}, MOST_SOURCE_BYTES
    for name in map(source.portable, lines.user_files()):
        text = source.text_of(name)
        if len(text) <= room:
            found[name], room = text.decode(errors="replace").replace("\0", ""), room - len(text)
    return found


def _installed_versions(folder: str) -> dict[str, str]:
    """Reads the names of the folder's `NAME-VERSION.dist-info`, which is far quicker than importlib.metadata."""
    names = os.listdir(folder) if os.path.isdir(folder) else []
    pairs = (name.removesuffix(".dist-info").rpartition("-") for name in names if name.endswith(".dist-info"))
    return {name.lower(): version for name, _, version in pairs}


def _packages() -> dict[str, str]:
    found: dict[str, str] = {}
    installed: dict[str, dict[str, str]] = {}
    for name, module in sorted(sys.modules.copy().items()):
        facts = vars(module) if isinstance(module, ModuleType) and "." not in name else {}
        file = facts.get("__file__")
        if not isinstance(file, str) or (source.owner_of(file) is not source.Owner.LIBRARY and name != "torch"):
            continue
        folder = os.path.dirname(os.path.dirname(file) if "__path__" in facts else file)
        if folder not in installed:
            installed[folder] = _installed_versions(folder)
        version = facts.get("__version__")
        version = version if isinstance(version, str) else installed[folder].get(name.lower())
        if version:
            found[name] = str(version)
    return found


def _report(*_: Any) -> None:
    global _sent
    if not resume.is_on() or resume.IS_CHECK or not agent.is_reporter():
        return
    record = {
        "python": sys.version.split()[0],
        "packages": _packages(),
        "settings": arguments.settings(),
        "sources": {**_sent.get("sources", {}), **_sources()},
    }
    if record != _sent:
        agent.send({"provenance": record, "trains": _has_trained})
    _sent = record


def _begin_training(_: None) -> None:
    global _has_trained, _sent
    if not _has_trained:
        _has_trained, _sent = True, {}
        arguments.look_at_stack()
        _report()


def _note_optimizer(optimizer: Any) -> None:
    if not _has_trained and resume.is_on():
        arguments.note_optimizer(optimizer)
        _sources()


def _note_parse(result: Any, parser: Any, *_: Any, **__: Any) -> None:
    if result and not _has_trained and lines.user_line():
        arguments.note_parse(parser, result[0])
        _report()


def install_argparse(module: ModuleType) -> None:
    patching.wrap(module.ArgumentParser, "parse_known_args", after=_note_parse, subscriber=subscriber, outermost=True)


subscriber.subscribe(events.optimizer_made, _note_optimizer)
subscriber.subscribe(events.training_began, _begin_training)
subscriber.subscribe(events.training_ended, _report)
