"""Runs the cases of mistakes.py under the agent and a stand-in for the host, and prints those that fail.

usage: python t/checks/in_process.py [PATTERN]

Each case is a fork of this process, which has imported the libraries once. A correct script also runs with no agent,
and must print the same and leave the same random state.
"""

import contextlib
import gc
import json
import os
import re
import runpy
import sys
import tempfile
import traceback
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from mistakes import CORRECT, PLANTED, TESTS, Case

sys.path.insert(0, str(TESTS / "agent"))
Host = import_module("conftest").Host


def install_agent(folder: Path) -> Any:
    (folder / ".resume/workers").mkdir(parents=True)
    os.environ["STOKER_RESUME_FOLDER"] = str(folder / ".resume")
    package, host = import_module("stoker_agent"), Host()
    source: Any = import_module("stoker_agent.resume.place.source")
    owner_of = source.owner_of
    source.owner_of = lambda file: source.Owner.RUNTIME if file.startswith(str(TESTS)) else owner_of(file)
    core: Any = import_module("stoker_agent.core.agent")
    core.Link, host.agent = lambda: host, core.agent
    package.resume.start()
    for name in dict.fromkeys(["torch._dynamo", *(hook[0] for hook in package.HOOKS)]):
        if name in sys.modules:
            package._hook(name, sys.modules[name])
    return host


def run_here(case: Case, folder: Path, has_agent: bool) -> list[Any]:
    os.chdir(folder)
    sys.path.insert(0, str(folder))
    sys.argv = [case.script.name]
    os.dup2(os.open("output", os.O_WRONLY | os.O_CREAT), 1)
    os.dup2(os.open("errors", os.O_WRONLY | os.O_CREAT), 2)
    host = install_agent(folder) if has_agent else None
    failure = []
    try:
        runpy.run_path(str(folder / case.script.name), run_name="__main__")
    except Exception:
        failure = [{"warning": traceback.format_exc()}]
    print(torch.rand(1).item(), flush=True)
    if host:
        host.agent.leave()
    return failure + [each for each in (host.messages if host else []) if "finding" in each or "warning" in each]


def run(case: Case, has_agent: bool = True) -> tuple[list[Any], str]:
    """Returns the findings and warnings, and the output without its timings."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        case.write(folder)
        if not (child := os.fork()):
            with contextlib.ExitStack() as stack:
                stack.callback(os._exit, 0)
                (folder / "messages").write_text(json.dumps(run_here(case, folder, has_agent)))
        os.waitpid(child, 0)
        output = re.sub(r"'\w*(runtime|per_second)': '[^']*'", "", (folder / "output").read_text())
        return json.loads((folder / "messages").read_text()), output


def fault_of(case: Case) -> str:
    messages, output = run(case)
    findings = [each["finding"] for each in messages if "finding" in each]
    if warnings := [each["warning"] for each in messages if "warning" in each]:
        return f"it warns: {warnings[0]}"
    if [each["id"] for each in findings] != [case.cause] * bool(case.cause):
        return f"it finds {[(each['id'], each.get('source'), each['evidence']) for each in findings]}"
    if case.cause:
        return "" if case.line in findings[0].get("source", "") else f"it names the line {findings[0].get('source')!r}"
    is_repeatable = case.script.parent.parent.name == "checks"
    return "its output differs" if is_repeatable and output != run(case, has_agent=False)[1] else ""


def main(pattern: str = "") -> None:
    cases = [each for each in CORRECT + PLANTED if re.search(pattern, str(each)) and not each.has_ranks()]
    cases = [each for each in cases if each.script.stem != "compiled"]
    for library in (
        "lightning",
        "transformers.trainer",
        "transformers.models.gpt2.modeling_gpt2",
        "transformers.models.bert.modeling_bert",
    ):
        if any(each.script.stem.startswith("with_") for each in cases):
            import_module(library)
    gc.freeze()  # the agent searches all objects for the model
    faults = 0
    for case in cases:
        if fault := fault_of(case):
            faults += 1
            print(f"{case}: {fault}", flush=True)
    print(f"{len(cases) - faults} of {len(cases)} cases are right")
    sys.exit(bool(faults) or not cases)


if __name__ == "__main__":
    main(*sys.argv[1:])
