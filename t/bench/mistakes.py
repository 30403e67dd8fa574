"""How often `stoker check` names a planted mistake first, at the right line, and how often it blames a correct script.

usage: python t/bench/mistakes.py [--stoker PROGRAM] [PATTERN]

The cases are those of t/checks/mistakes.py. The pattern picks some by their names, such as "no-step in".
One runs on each core.
"""

import argparse
import functools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "t/checks"))
cases: Any = import_module("mistakes")


def check(stoker: str, case: Any) -> tuple[list[Any], float]:
    """Returns the findings, and the seconds that the whole command took."""
    launcher = ["-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2"] if case.has_ranks() else []
    with tempfile.TemporaryDirectory() as folder:
        case.write(Path(folder))
        began = time.monotonic()
        command = [stoker, "check", "--json", sys.executable, *launcher, case.script.name]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    for warning in re.findall("(?m)^(?:warning|stoker): .*", result.stderr):
        print(f"{case}: {warning}", file=sys.stderr)
    return json.loads(result.stdout)["findings"], time.monotonic() - began


def main(stoker: str, pattern: str) -> None:
    tried: Counter[str] = Counter()
    right: Counter[str] = Counter()
    times = []
    chosen = [each for each in cases.PLANTED + cases.CORRECT if re.search(pattern, str(each))]
    os.environ["OMP_NUM_THREADS"] = "1"
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(functools.partial(check, stoker), chosen))
    for case, (findings, seconds) in zip(chosen, results, strict=True):
        first = findings[0] if findings else {"cause": "", "source": ""}
        is_right = first["cause"] == case.cause and case.line in (first["source"] or "")
        tried[case.cause] += 1
        right[case.cause] += is_right
        times.append(seconds)
        if not is_right:
            print(
                f"{case}: {[(each['cause'], each['source'], each['evidence']) for each in findings]}", file=sys.stderr
            )
    for cause in filter(None, tried):
        print(f"| `{cause}` | {right[cause]} of {tried[cause]} |")
    print(f"named first, at the right line: {right.total() - right['']} of {tried.total() - tried['']}")
    print(f"correct scripts with no finding: {right['']} of {tried['']}")
    print(f"seconds for a check: median {statistics.median(times):.1f}, most {max(times):.1f}")
    sys.exit(right != tried)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stoker", default=str(ROOT / "build/stoker"))
    parser.add_argument("pattern", nargs="?", default="")
    options = parser.parse_args()
    main(options.stoker, options.pattern)
