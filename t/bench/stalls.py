"""How well Stoker names what makes a script slow or stuck, with its default settings.

    python t/bench/stalls.py --build build [PATTERN]

The Python must have PyTorch. The cases are those of t/inside/scripts. The slow ones run one at a time, so that the
shares of time can be compared with each script's own clock. The silent ones mostly wait, and run together.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

SCRIPTS = Path(__file__).resolve().parents[1] / "inside/scripts"
HEALTHY = ("validation", "compiling", "first-batch")
ON_RANKS = re.compile("straggler|collectives|one-rank")
PATIENCE = 200  # seconds


def planted(script: str) -> dict[str, int]:
    """The cases of a script, each with the line to be named."""
    lines = enumerate((SCRIPTS / script).read_text().splitlines(), 1)
    return {case: number for number, text in lines for case in re.sub(r"^.*  # <- |^.*$", "", text, count=1).split()}


class Run:
    def __init__(self, stoker: Path, script: str, case: str) -> None:
        self._stoker, self._temporary = stoker, tempfile.TemporaryDirectory()
        self.folder = Path(self._temporary.name)
        launcher = ["-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2"] * bool(
            ON_RANKS.search(case)
        )
        self.call("run", "--run-dir", "run", "--detach", sys.executable, *launcher, str(SCRIPTS / script), case)

    def call(self, *words: str) -> str:
        environment = {**os.environ, "OMP_NUM_THREADS": "1"}
        done = subprocess.run([self._stoker, *words], cwd=self.folder, env=environment, capture_output=True, text=True)
        return done.stdout

    def status(self) -> Any:
        return json.loads(self.call("ctl", "run", "status"))

    def findings(self) -> list[Any]:
        return [each for each in json.loads(self.call("why", "run", "--json")) if each["cause"] in ("waiting", "stuck")]

    def warnings(self) -> list[str]:
        return re.findall(r"warning: .*", (self.folder / "run/run.log").read_text())


def try_slow(stoker: Path, case: str, line: int) -> bool:
    run = Run(stoker, "slow.py", case)
    run.call("ctl", "run", "wait")
    own, ours = json.loads((run.folder / "clock.json").read_text()), run.status()["time"]
    worst = max({*own, *ours}, key=lambda phase: abs(own.get(phase, 0) - ours.get(phase, 0)))
    lines = [each["line"] for each in run.findings()]
    gap = 100 * abs(own.get(worst, 0) - ours.get(worst, 0))
    print(f"slow  {case:18} named {lines} for {line}; the shares differ by {gap:.1f} points, in {worst}", flush=True)
    return lines[:1] == [line]


def try_hang(stoker: Path, case: str, line: int) -> bool:
    run, step, moved_at = Run(stoker, "silent.py", case), -1, time.monotonic()
    while (status := run.status())["trouble_id"] != "stuck" and time.monotonic() - moved_at < PATIENCE:
        step, moved_at = status["step"], time.monotonic() if status["step"] != step else moved_at
        time.sleep(1)
    lines, seconds = [each["line"] for each in run.findings()], time.monotonic() - moved_at
    stopped = run.call("ctl", "run", "stop").strip()
    print(f"hang  {case:18} named {lines} for {line} after {seconds:.0f} s; {stopped}", flush=True)
    return lines == [line]


def try_healthy(stoker: Path, case: str) -> bool:
    run = Run(stoker, "silent.py", case)
    run.call("ctl", "run", "wait")
    print(f"well  {case:18} {run.status()['state']}, with warnings {run.warnings()}", flush=True)
    return not run.warnings()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("pattern", nargs="?", default="", help='of the cases to run, such as "slow" or "hang queue"')
    options = parser.parse_args()
    stoker, wants = (options.build / "stoker").resolve(), re.compile(options.pattern).search
    slow = [try_slow(stoker, case, line) for case, line in planted("slow.py").items() if wants(f"slow {case}")]
    hangs, healthy = [], []
    with ThreadPoolExecutor(16) as pool:
        for case, line in [*planted("silent.py").items(), *((case, 0) for case in HEALTHY)]:
            if line and wants(f"hang {case}"):
                hangs.append(pool.submit(try_hang, stoker, case, line))
            elif not line and wants(f"well {case}"):
                healthy.append(pool.submit(try_healthy, stoker, case))
            else:
                continue
            time.sleep(5)  # so that they do not all import PyTorch at once
    print(f"\nslow cases named at their line: {sum(slow)} of {len(slow)}")
    print(f"hangs named at their line: {sum(each.result() for each in hangs)} of {len(hangs)}")
    print(f"healthy scripts with no warning: {sum(each.result() for each in healthy)} of {len(healthy)}")


if __name__ == "__main__":
    main()
