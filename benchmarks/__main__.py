"""Time Harvester beside its peers on a synthetic web."""

import argparse
import signal
import sys
from pathlib import Path

from benchmarks import BenchmarkError, diff, export, library, readers, report, tables, workloads
from benchmarks.results import Results
from benchmarks.workloads import USUAL, Plan

LONG = (*workloads.LONG, *library.NAMES, *tables.NAMES, "export", "diff")


def main() -> None:
    arguments = _arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwinding is what stops the children
    plan = Plan(frozenset(arguments.names or USUAL), arguments.repeat, tuple(readers.PEERS)[: arguments.peers])
    results = Results()
    try:
        if not readers.COMMAND.exists():
            raise BenchmarkError(f"{readers.COMMAND} is missing: run `pip install -e '.[bench]'`")
        setting = report.setting(plan)
        workloads.run(plan, results)
        library.run(plan, results)
        tables.run(plan, results)
        if "export" in plan.names:
            export.run(plan.repeat, results)
        if "diff" in plan.names:
            diff.run(plan.repeat, results)
    except BenchmarkError as error:
        sys.exit(f"benchmarks: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    print(report.as_markdown(results, setting))
    if arguments.json:
        arguments.json.write_text(report.as_json(results, setting))
    if arguments.chart:
        from benchmarks import chart  # only now: a command that is measured inherits this process's peak memory

        chart.draw(results, arguments.chart)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    names = f"by default {', '.join(USUAL)}; only when named, {', '.join(LONG)}"
    parser.add_argument("names", nargs="*", metavar="NAME", help=names)
    parser.add_argument("--repeat", type=int, default=3, metavar="N", help="take the median of N runs (default: 3)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every run's figures here")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the wall times, as .svg or .png")
    peers = f"time only the first N of: {'; '.join(readers.PEERS)}"
    parser.add_argument("--peers", type=int, choices=range(len(readers.PEERS) + 1), metavar="N", help=peers)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in USUAL + LONG]:
        parser.error(f"no benchmark is named {unknown[0]!r}; choose from {', '.join(USUAL + LONG)}")
    if arguments.repeat < 1:
        parser.error("--repeat must be at least 1")
    for path in filter(None, (arguments.json, arguments.chart)):
        if not path.parent.is_dir():
            parser.error(f"{path.parent} is not a folder")
    charted = {"deep", "unchanged", "few-changes", "rich", "wide", "wide-https"}
    if arguments.chart and not charted & set(arguments.names or USUAL):
        parser.error("--chart draws only the benchmarks that run by default")
    return arguments


if __name__ == "__main__":
    main()
