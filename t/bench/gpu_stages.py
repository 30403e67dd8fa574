"""The stages of gpu.py. Each prints a line for each result, and a line that starts with FAILED for each failure."""

import contextlib
import importlib.util
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from gpu_jobs import BERT_BASE, QWEN, TINY, write_bert, write_families, write_lora

HERE = Path(__file__).resolve().parent
TOLERANCES = {"fp32": 2e-3, "bf16": 5e-2}  # of a loss, relative to the CPU's first
SCRIPT_STYLES = ("plain", "scaler", "fused", "nan", "fused-nan", "checkpointed", "captured", "compiled")


class Failure(Exception):
    pass


@contextlib.contextmanager
def going_on(name: str) -> Iterator[None]:
    try:
        yield
    except (Failure, OSError, subprocess.TimeoutExpired) as error:
        print(f"FAILED {name}: {error}")


def run(*command: object, seconds: float | None = None) -> str:
    """Returns what it prints. That and its errors also go to standard error, which is the stage's log."""
    words = list(map(str, command))
    print("$", *words, file=sys.stderr)
    done = subprocess.run(words, capture_output=True, text=True, errors="replace", timeout=seconds)
    print(done.stdout[-100_000:], done.stderr[-20_000:], file=sys.stderr)
    if done.returncode:
        last = (done.stderr.strip() or done.stdout.strip()).rpartition("\n")[2]
        raise Failure(f"status {done.returncode}: {last}")
    return done.stdout


def has(need: str, is_there: object) -> bool:
    if not is_there:
        print(f"left out: there is no {need}")
    return bool(is_there)


class Stages:
    def __init__(self, stoker: str, work: Path, rehearses: bool) -> None:
        """A rehearsal uses tiny models, and runs PyTorch on the CPU."""
        self._stoker, self._work, self._rehearses = stoker, work, rehearses
        self._rehearsal = ["--rehearse"] * rehearses
        self._steps = 4 if rehearses else 20

    def _training(self, recipe: Path, device: str, steps: int, *flags: str) -> tuple[Path, list[str]]:
        folder = Path(tempfile.mkdtemp(dir=self._work))
        flags = (f"--run-dir={folder}", f"--device={device}", f"--set=train.max_steps={steps}", "--plain", *flags)
        return folder, [self._stoker, "train", str(recipe), *flags]

    def _train(self, recipe: Path, device: str, steps: int, *flags: str) -> Path:
        folder, command = self._training(recipe, device, steps, *flags)
        run(*command)
        return folder

    def _curve(self, folder: Path, column: int) -> list[float]:
        """Column 2 has the times of the updates, and column 3 their losses."""
        rows = run(self._stoker, "metrics", folder, "--tag=train/loss").splitlines()[1:]
        return [float(row.split(",")[column]) for row in rows]

    def _milliseconds(self, recipe: Path, device: str, steps: int, *flags: str) -> float:
        """The mean over the second half of the updates."""
        folder = self._train(recipe, device, steps, "--set=data.valid_share=0", *flags)
        times = self._curve(folder, 2)[steps // 2 - 1 :]
        shutil.rmtree(folder)
        return 1e3 * (times[-1] - times[0]) / (len(times) - 1)

    def _large_jobs(self, raggedness: tuple[bool, ...]) -> Iterator[tuple[str, bool, Path]]:
        for is_ragged in raggedness:
            yield "bert", is_ragged, write_bert(self._work, TINY if self._rehearses else BERT_BASE, is_ragged)
            yield "lora", is_ragged, write_lora(self._work, TINY if self._rehearses else QWEN, is_ragged)

    def operations(self) -> None:
        """Every operation against the CPU, with matmuls of a real size, and the replay of graphs."""
        if shutil.which("nvidia-smi"):
            with going_on("nvidia-smi"):
                run("nvidia-smi")
        print(run(self._stoker, "--version").strip())
        listing = run(self._stoker, "devices")
        print(listing.strip())
        if "cuda:" not in listing:
            raise Failure("no GPU works here")
        checked = run(self._stoker, "devices", "--check")
        print(sum(line.endswith(" ok") for line in checked.splitlines()), "comparisons agree")
        if "could not capture" in checked:
            raise Failure("a graph could not be captured")

    def _kill_and_resume(self, recipe: Path, whole: Path) -> None:
        pause = f'--set=script=({{ at = {self._steps - 1}; do = "pause"; }})'
        folder, command = self._training(
            recipe, "cuda", self._steps, f"--set=checkpoint.every={self._steps // 2}", pause
        )
        with subprocess.Popen(command, stdout=sys.stderr, stderr=sys.stderr) as process:
            status = folder / "status.json"
            while process.poll() is None and not (status.exists() and '"paused"' in status.read_text()):
                time.sleep(0.05)
            process.send_signal(signal.SIGKILL)
        with subprocess.Popen([self._stoker, "resume", folder, "--plain"], stdout=sys.stderr) as process:
            while process.poll() is None:
                subprocess.run([self._stoker, "ctl", folder, "continue"], capture_output=True)
                time.sleep(0.2)
        if (folder / "model.safetensors").read_bytes() != (whole / "model.safetensors").read_bytes():
            raise Failure("a run that was killed and resumed ends on other bytes")

    def families(self) -> None:
        """Twenty updates of each model family against the CPU. Then a kill and a resume, which must change no byte."""
        for recipe in write_families(self._work):
            with going_on(recipe.stem):
                wanted = self._curve(self._train(recipe, "cpu", self._steps), 3)
                for precision, tolerance in TOLERANCES.items():
                    whole = self._train(recipe, "cuda", self._steps, f"--set=precision={precision}")
                    worst = max(abs(a - b) for a, b in zip(wanted, self._curve(whole, 3))) / wanted[0]  # noqa: B905
                    print(f"{recipe.stem} in {precision}: the losses differ by {worst:.1e}")
                    if not worst <= tolerance or "plain kernels" in (whole / "run.log").read_text():
                        print(
                            f"FAILED {recipe.stem} in {precision}: it leaves the CPU's course, or a fast kernel is off"
                        )
                self._kill_and_resume(recipe, whole)

    def speed(self) -> None:
        """BERT-base, and LoRA at Qwen2.5-0.5B's shape, in turns with torch.compile."""
        has_torch = has("PyTorch to compare with", importlib.util.find_spec("torch"))
        for job, is_ragged, recipe in self._large_jobs((False, True)):
            steps = 2 if self._rehearses else 400 if job == "bert" else 200
            peer = [sys.executable, HERE / "gpu_peer.py", job, *["--ragged"] * is_ragged, *self._rehearsal]
            ours, theirs = [], []
            with going_on(recipe.stem):
                for _ in range(1 if self._rehearses else 2):
                    ours.append(self._milliseconds(recipe, "cuda", steps))
                    print(f"{recipe.stem}: {ours[-1]:.2f} ms an update")
                    theirs += [float(run(*peer))] if has_torch else []
                if theirs:
                    own, other = statistics.median(ours), statistics.median(theirs)
                    print(f"{recipe.stem}: PyTorch takes {other:.2f} ms, so Stoker is {other / own:.2f} times as fast")

    def _script(self, style: str) -> None:
        script, folder = [sys.executable, HERE / "gpu_script.py", style, *self._rehearsal], self._work / style
        watched = float(
            run(self._stoker, "run", f"--run-dir={folder}", "--set=checkpoint.every=1000", "--plain", *script)
        )
        warnings = [line for line in (folder / "run.log").read_text().splitlines() if "warning: " in line]
        if style.endswith("nan") and not any("non-finite" in line for line in warnings):
            raise Failure("no warning of the non-finite update")
        for line in warnings:
            if "agent" in line or "has stopped" in line:
                raise Failure(line)
        if (count := len(self._curve(folder, 3))) < 129:
            raise Failure(f"only {count} of 130 updates have a loss")
        alone = f"; {float(run(*script)):.2f} ms without Stoker" if style == "plain" else ""
        print(f"{style}: {watched:.2f} ms an update{alone}")

    def scripts(self) -> None:
        """`stoker run` on several styles of loop, with every wait for the GPU made an error."""
        styles = ("plain", "checkpointed") if self._rehearses else SCRIPT_STYLES
        for style in styles if has("PyTorch", importlib.util.find_spec("torch")) else ():
            with going_on(style):
                self._script(style)

    def threads(self) -> None:
        """The CPU's engine on 1 to 16 threads, with a BERT of 4 layers of 256."""
        shape = TINY if self._rehearses else BERT_BASE._replace(layers=4, width=256, heads=4, feed_forward=1024)
        time_on = partial(self._milliseconds, write_bert(self._work, shape, is_ragged=True), "cpu", self._steps)
        times = {}
        for threads in (count for count in (1, 2, 4, 8, 16) if count <= len(os.sched_getaffinity(0))):
            with going_on(f"{threads} threads"):
                times[threads] = time_on(f"--threads={threads}")
                gain = times[min(times)] / times[threads]
                print(f"threads {threads}: {times[threads]:.1f} ms an update, {gain:.2f} times as fast as one")

    def sanitizer(self) -> None:
        """The operations under compute-sanitizer's four tools."""
        for tool in ("memcheck", "racecheck", "initcheck", "synccheck") * has(
            "compute-sanitizer", shutil.which("compute-sanitizer")
        ):
            with going_on(tool):
                run(
                    "compute-sanitizer",
                    f"--tool={tool}",
                    "--error-exitcode=9",
                    self._stoker,
                    "devices",
                    "--check",
                    seconds=70,
                )
                print(f"{tool}: clean")

    def kernels(self) -> None:
        """Each kernel's time in the two large jobs, from Nsight Compute."""
        for job, _, recipe in self._large_jobs((False,) * has("ncu", shutil.which("ncu"))):
            with going_on(job):
                self._train(recipe, "cuda", 1)  # the check on first use
                _, command = self._training(recipe, "cuda", 2, "--set=data.valid_share=0")
                run(
                    "ncu",
                    "--metrics=gpu__time_duration.sum",
                    "--print-summary=per-kernel",
                    "--target-processes=all",
                    *command,
                )
                print(f"{job}: the times are in the log")


# In the order of their worth, each with the most seconds that it may take.
STAGES: dict[str, tuple[Callable[[Stages], None], int]] = {
    "operations": (Stages.operations, 150),
    "families": (Stages.families, 240),
    "scripts": (Stages.scripts, 300),
    "speed": (Stages.speed, 540),
    "threads": (Stages.threads, 120),
    "sanitizer": (Stages.sanitizer, 300),
    "kernels": (Stages.kernels, 150),
}
