"""Time Harvester beside its peers on a synthetic web. Needs valkey-server or redis-server on PATH."""

import argparse
import signal
import sys
from pathlib import Path

from benchmarks import BenchmarkError, export, library, readers, report, workloads
from benchmarks.results import Results
from benchmarks.workloads import USUAL, Plan

LONG = (*workloads.LONG, *library.NAMES, "export")


def main() -> None:
    arguments = _arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwinding is what stops the children
    peers: tuple[str, ...] = () if arguments.no_peers else (readers.SCRAPY, readers.SCRAPY_NO_ITEMS)
    if arguments.usp:
        peers += (readers.USP,)
    plan = Plan(frozenset(arguments.names or USUAL), arguments.repeat, peers)
    results = Results()
    try:
        if not readers.COMMAND.exists():
            raise BenchmarkError(f"{readers.COMMAND} is missing: run `pip install -e '.[bench]'`")
        setting = report.setting(plan)
        workloads.run(plan, results)
        library.run(plan, results)
        if "export" in plan.names:
            export.run(plan.repeat, results)
    except BenchmarkError as error:
        sys.exit(f"benchmarks: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    print(report.as_markdown(results, setting))
    if arguments.json:
        arguments.json.write_text(report.as_json(results, setting))


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    names = f"by default {', '.join(USUAL)}; only when named, {', '.join(LONG)}"
    parser.add_argument("names", nargs="*", metavar="NAME", help=names)
    parser.add_argument("--repeat", type=int, default=3, metavar="N", help="take the median of N runs (default: 3)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every run's figures here")
    peers = parser.add_mutually_exclusive_group()
    peers.add_argument("--usp", action="store_true", help="time ultimate-sitemap-parser as well as Scrapy")
    peers.add_argument("--no-peers", action="store_true", help="time Harvester alone")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in USUAL + LONG]:
        parser.error(f"no benchmark is named {unknown[0]!r}; choose from {', '.join(USUAL + LONG)}")
    if arguments.repeat < 1:
        parser.error("--repeat must be at least 1")
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"--json: {arguments.json.parent} is not a folder")
    return arguments


if __name__ == "__main__":
    main()
