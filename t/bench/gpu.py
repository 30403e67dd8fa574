"""check-gpu: tests and measures Stoker on this machine's first GPU, in half an hour at most.

Each stage has a time limit, and the next follows whatever has happened. The folder of results gets summary.txt and a
log for each stage. All data is made up here.
"""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gpu_stages import STAGES, Stages, going_on


def run_stage(name: str, arguments: argparse.Namespace) -> str:
    """Returns its results. It runs in a session of its own, so that the time limit ends all of it."""
    limit, began = arguments.seconds or STAGES[name][1], time.monotonic()
    with (
        tempfile.TemporaryDirectory() as work,
        tempfile.TemporaryFile("w+") as results,
        (arguments.out / f"{name}.log").open("w") as log,
    ):
        command = [sys.executable, "-u", __file__, name, f"--stoker={arguments.stoker}", f"--inside={work}"]
        command += ["--rehearse"] * arguments.rehearse
        process = subprocess.Popen(command, stdout=results, stderr=log, start_new_session=True)
        try:
            ending = f"FAILED {name}: it has crashed; see {name}.log\n" if process.wait(limit) else ""
        except subprocess.TimeoutExpired:
            ending = f"FAILED {name}: it has not ended in {limit} s\n"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        results.seek(0)
        return f"{results.read()}{ending}({time.monotonic() - began:.0f} s)\n"


def main() -> None:
    listing = "\n".join(f"  {name:11} {stage.__doc__}" for name, (stage, _) in STAGES.items())
    parser = argparse.ArgumentParser(
        "check-gpu", description=__doc__, epilog=f"stages:\n{listing}", formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("stages", nargs="*", metavar="STAGE", help="all of them by default")
    parser.add_argument("--out", type=Path, default=Path(time.strftime("check-gpu-%Y%m%d-%H%M%S")), help="the folder")
    parser.add_argument("--stoker", default="build/stoker", help="the program")
    parser.add_argument("--seconds", type=int, help="another time limit for each stage")
    parser.add_argument("--rehearse", action="store_true", help="tiny models, for the emulation")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    for name in set(arguments.stages) - set(STAGES):
        parser.error(f"there is no stage called {name}")
    if arguments.inside:
        with going_on(arguments.stages[0]):
            STAGES[arguments.stages[0]][0](Stages(arguments.stoker, arguments.inside, arguments.rehearse))
        return
    arguments.out.mkdir(parents=True, exist_ok=True)
    failures = 0
    for name in arguments.stages or STAGES:
        print(f"== {name}", flush=True)
        results = run_stage(name, arguments)
        print(results, flush=True)
        failures += results.count("FAILED")
        with (arguments.out / "summary.txt").open("a") as summary:
            summary.write(f"== {name}\n{results}\n")
    print(f"{failures or 'No'} failure{'s' * (failures != 1)}.")
    print(f"The results are in {arguments.out}, which you can send to Stoker's authors.")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
