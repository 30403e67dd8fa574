"""Runs the tests of this folder with pytest, and reports them in TAP. Arguments go to pytest."""

import sys
from pathlib import Path

import pytest


class Tap:
    def __init__(self):
        self.count = 0

    def report(self, report):
        self.count += 1
        directive = f" # SKIP {report.longrepr[2]}" if report.skipped else ""
        print(f"{'not ok' if report.failed else 'ok'} {self.count} - {report.nodeid}{directive}", flush=True)
        if report.failed:
            print(*(f"# {line}" for line in report.longreprtext.splitlines()), sep="\n", file=sys.stderr)

    def pytest_collectreport(self, report):
        if not report.passed:
            self.report(report)

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.report(report)


if __name__ == "__main__":
    tap = Tap()
    options = ["-p", "no:terminal", "-p", "no:cacheprovider", "--disable-plugin-autoload"]
    status = pytest.main([*options, str(Path(__file__).parent), *sys.argv[1:]], plugins=[tap])
    print(f"1..{tap.count}")
    sys.exit(status)
