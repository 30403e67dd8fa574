"""What the dashboard costs and how soon it answers, measured through a 120 x 40 pseudo-terminal.

usage: python t/bench/dashboard.py [--stoker PROGRAM] [--rounds N] [--keep FOLDER]
"""

import argparse
import fcntl
import json
import os
import pty
import random
import select
import shutil
import signal
import statistics
import struct
import subprocess
import tempfile
import termios
import time
from pathlib import Path
from typing import Any, Self

FASHION = str(Path(__file__).resolve().parents[2] / "etc/fashion.cfg")
Figures = dict[str, float]


class Terminal:
    """A command in a pseudo-terminal, until the end of a `with`."""

    def __init__(self, *command: str) -> None:
        self.started = time.perf_counter()
        self.pid, self.end = pty.fork()
        if self.pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
            os.execve(command[0], command, os.environ | {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8"})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.kill(self.pid, signal.SIGTERM)
        while not os.waitpid(self.pid, os.WNOHANG)[0]:
            self.read(0.05)
        os.close(self.end)

    def read(self, seconds: float) -> bytes:
        try:
            return os.read(self.end, 1 << 16) if select.select([self.end], [], [], seconds)[0] else b""
        except OSError:
            return b""

    def until(self, text: str) -> float:
        """Seconds from the start, or from the latest key, until the text is sent."""
        seen = b""
        while text.encode() not in seen:
            if time.perf_counter() - self.started > 60:
                raise TimeoutError(text)
            seen += self.read(1)
        return time.perf_counter() - self.started

    def press(self, keys: str) -> None:
        self.started = time.perf_counter()
        os.write(self.end, keys.encode())

    def bytes_per_second(self, seconds: float) -> float:
        deadline, total = time.perf_counter() + seconds, 0
        while (left := deadline - time.perf_counter()) > 0:
            total += len(self.read(left))
        return total / seconds


def settings(**values: object) -> list[str]:
    return [f"--set={key.replace('__', '.')}={value}" for key, value in values.items()]


def status(stoker: str) -> Any:
    return json.loads(subprocess.check_output([stoker, "ctl", "last", "status"]))


def cpu_seconds(pid: int) -> tuple[float, float]:
    """Of the main thread, which is the dashboard's, and of all threads."""
    each = {task.name: int((task / "schedstat").read_text().split()[0]) for task in Path(f"/proc/{pid}/task").iterdir()}
    return each[str(pid)] / 1e9, sum(each.values()) / 1e9


def live_run(stoker: str) -> Figures:
    with Terminal(stoker, "train", FASHION, *settings(train__epochs=100)) as terminal:
        figures = {"first frame, ms": 1000 * terminal.until("quit")}
        terminal.until("update/weight")
        rates = []
        for view in "12345":
            terminal.press(view)
            terminal.bytes_per_second(0.1)  # the new view's first frame
            rates.append(terminal.bytes_per_second(6) / 1000)
        own, whole = cpu_seconds(status(stoker)["pid"])
        terminal.press("1 ")
        terminal.bytes_per_second(6)
        return figures | {
            "dashboard's share of CPU time, %": 100 * own / whole,
            "overview while running, kB/s": rates[0],
            "busiest view while running, kB/s": max(rates),
            "while paused, B/s": terminal.bytes_per_second(5),
        }


def slow_updates(stoker: str) -> Figures:
    with Terminal(stoker, "train", FASHION, *settings(model__hidden="2048,2048", train__batch_size=20000)) as terminal:
        terminal.until("RUNNING")
        waits = []
        for _ in range(10):
            terminal.bytes_per_second(random.uniform(0.1, 0.3))
            terminal.press("?")
            waits.append(terminal.until("repaint"))
            terminal.press("x")
        return {"slowest of ten keys in updates of seconds, ms": 1000 * max(waits)}


def long_run(stoker: str) -> Figures:
    with Terminal(stoker, "view", "long") as terminal:
        terminal.until("quit")
        # The log's last words come with its last record.
        seconds = terminal.until("finished")
        peak = Path(f"/proc/{terminal.pid}/status").read_text().split("VmHWM:")[1].split()[0]
        terminal.press("zz?")
        return {
            "opening a million steps, ms": 1000 * seconds,
            "its peak memory, MB": int(peak) * 1.024 / 1000,
            "a key there, ms": 1000 * terminal.until("repaint"),
        }


def menu(stoker: str) -> Figures:
    with Terminal("/usr/bin/env", "STOKER_RUNS=many", stoker) as terminal:
        figures = {"a menu of 1,000 runs, ms": 1000 * terminal.until("run-999")}
        terminal.bytes_per_second(1)
        terminal.press("s?")
        figures["sorting it, ms"] = 1000 * terminal.until("repaint")
        terminal.press("x")
        terminal.bytes_per_second(0.3)
        terminal.press("/lr>0.5\r?")
        return figures | {"typing a filter and applying it, ms": 1000 * terminal.until("repaint")}


def make_runs(stoker: str) -> None:
    """A million steps of five scalars, with 2,000 sets of 15 histograms; and a thousand of its status
    and recipe, each with its own rate."""
    rows = (f"{random.gauss():.3f},{random.gauss():.3f},{random.gauss():.3f}\n" for _ in range(5000))
    Path("table.csv").write_text("a,b,y\n" + "".join(rows))
    shape = settings(model__hidden=",".join(["32"] * 14), model__residual="true", model__activation="tanh")
    length = settings(train__max_steps=10**6, train__batch_size=1, log__histograms_every=500, eval__monitor="")
    rates = settings(optimizer__lr=1e-4, optimizer__groups__output__lr=1e-3)
    command = [stoker, "train", "table.csv", "--target=y", "--run-dir=long", "--threads=1", *shape, *length, *rates]
    subprocess.run(command, check=True, capture_output=True)
    for number in range(1000):
        Path(f"many/run-{number}").mkdir(parents=True)
        shutil.copy("long/status.json", f"many/run-{number}")
        recipe = Path("long/recipe.cfg").read_text().replace("lr = 0.0001;", f"lr = {(number + 1) / 1000};")
        Path(f"many/run-{number}/recipe.cfg").write_text(recipe)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stoker", default="build/stoker")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", help="make the long run in this folder, once")
    arguments = parser.parse_args()
    stoker = str(Path(arguments.stoker).resolve())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(arguments.keep or folder)
        os.environ["STOKER_DEVICE"] = "cpu"
        os.environ["XDG_STATE_HOME"] = folder
        os.environ["STOKER_RUNS"] = f"{folder}/runs"
        if not Path("many").exists():
            make_runs(stoker)
        rounds = [
            live_run(stoker) | slow_updates(stoker) | long_run(stoker) | menu(stoker) for _ in range(arguments.rounds)
        ]
    for name in rounds[0]:
        values = [figures[name] for figures in rounds]
        print(f"{name:48} median {statistics.median(values):8.2f}   worst {max(values):8.2f}")


if __name__ == "__main__":
    main()
