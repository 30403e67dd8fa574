"""Packs an installed Stoker as a wheel, and is the backend with which pip builds it from source.

The whole tree goes into the wheel's `data` folder, which pip unpacks at the root of the environment. So `bin/stoker`
finds `../lib/stoker`, as after `make install`, and starts with no Python in between.

As a command: stoker_wheel.py TREE PLATFORM OUTPUT_FOLDER
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
# Stoker builds without these. A build leaves out what the machine lacks, and says so.
OPTIONAL = {
    "libcurl4-openssl-dev": "downloads and --notify",
    "ca-certificates": "downloads",
    "libjs-dygraphs": "stoker report",
    "libopenmpi-dev": "--ranks",
    "libsentencepiece-dev": "translation",
}
METADATA = """\
Metadata-Version: 2.1
Name: stoker
Version: {version}
Summary: Watch, steer and exactly resume PyTorch training from the terminal
Provides-Extra: parquet
Requires-Dist: duckdb>=1.4; extra == "parquet"
"""


def pack(tree: Path, platform: str, output: str) -> str:
    """Writes the wheel into `output`, and returns its file name."""
    version = re.findall(r"AC_INIT\(\[stoker\], \[(.*?)\]", (SOURCE / "configure.ac").read_text())[0]
    name, tag = f"stoker-{version}", f"py3-none-{platform}"
    with tempfile.TemporaryDirectory() as work:
        shutil.copytree(tree, Path(work, f"{name}.data", "data"))
        facts = Path(work, f"{name}.dist-info")
        facts.mkdir()
        (facts / "METADATA").write_text(METADATA.format(version=version))
        (facts / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: stoker\nRoot-Is-Purelib: false\nTag: {tag}\n")
        subprocess.run([sys.executable, "-m", "wheel", "pack", work, "-d", output], check=True)
    return f"{name}-{tag}.whl"


def check_packages() -> None:
    missing = subprocess.check_output([SOURCE / "quickstart", "missing"], text=True).split()
    if set(missing) - set(OPTIONAL):
        sys.exit(
            f"Building Stoker needs these packages (by their Debian names): {' '.join(missing)}\n"
            "The wheel that `make wheel` makes on any other machine needs none of them."
        )
    for package in missing:
        print(f"Without {package}, this build lacks {OPTIONAL[package]}.", file=sys.stderr)


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    """Builds for this machine, against its own libraries."""
    check_packages()
    with tempfile.TemporaryDirectory() as work:
        tree = Path(work, "tree")
        for command in (
            ["autoreconf", "--install", str(SOURCE)],
            [str(SOURCE / "configure"), "--quiet", "--prefix=/", "--disable-dependency-tracking", "CFLAGS=-O2"],
            ["make", "-s", f"-j{len(os.sched_getaffinity(0))}", "install-program", f"DESTDIR={tree}"],
        ):
            subprocess.run(command, check=True, cwd=work, env={**os.environ, "CONFIG_SHELL": "/bin/sh"})
        return pack(tree, sysconfig.get_platform().replace("-", "_"), wheel_directory)


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    archive = Path(sdist_directory, "stoker.tar.gz").resolve()
    subprocess.run(["git", "archive", "--prefix=stoker/", "-o", archive, "HEAD"], check=True, cwd=SOURCE)
    return archive.name


if __name__ == "__main__":
    pack(Path(sys.argv[1]), sys.argv[2], sys.argv[3])
