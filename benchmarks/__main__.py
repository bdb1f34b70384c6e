"""`python -m benchmarks [SECTION …] [--write]`."""

import argparse
import asyncio
import sys
import time
from importlib import import_module
from pathlib import Path

from benchmarks import machine
from benchmarks.report import MeasurementError, rewrite

DEFAULT = ("work", "overhead", "chart", "load", "memory", "startup")
SECTIONS = (*DEFAULT, "threads", "wide", "replicas", "tables", "figures", "sql", "sharing", "throttled")
PAGE = Path(__file__).parent.parent / "docs" / "performance.md"


async def run(sections, write):
    """Returns the exit status. A missed target is a result; only a section that could not be measured is a failure."""
    missed, failed = [], []
    print(machine.description())
    for name in sections:
        print(f"\n## {name}\n", flush=True)
        began = time.monotonic()
        section = import_module(f"benchmarks.sections.{name}")
        try:
            report = await section.measure()
        except MeasurementError as reason:
            print(f"Not measured. {reason}")
            failed.append(name)
            continue
        print(f"{report}\n\n({time.monotonic() - began:.0f} s)", flush=True)
        missed += [row.measure for row in report.rows if row.met is False]
        if write:
            figures = f"{report.published}\n\n`make bench ARGS={name}` on {machine.description()}"
            page = PAGE.with_name(getattr(section, "PAGE", PAGE.name))
            page.write_text(rewrite(page.read_text(encoding="utf-8"), name, figures), encoding="utf-8")
            if report.chart:
                PAGE.with_suffix(".png").write_bytes(report.chart)
    print(f"\nTargets missed: {len(missed)}", *missed, sep="\n- ")
    if failed:
        print(f"Not measured: {', '.join(failed)}")
    return int(bool(failed))


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description="Measure Threadcrew beside its peers.")
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}, or all; by default up to {DEFAULT[-1]}")
    parser.add_argument("--write", action="store_true", help="put the figures in the docs")
    arguments = parser.parse_args()
    sections = SECTIONS if arguments.sections == ["all"] else arguments.sections or DEFAULT
    if unknown := [name for name in sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]}; choose from {', '.join(SECTIONS)}")
    sys.exit(asyncio.run(run(sections, arguments.write)))


if __name__ == "__main__":
    main()
