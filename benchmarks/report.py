"""Results as Markdown for people, and as JSON with every run for programs."""

import json
import os
import platform
import re
import subprocess
from dataclasses import asdict
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from statistics import median

import psutil

from benchmarks import store
from benchmarks.readers import HARVESTER
from benchmarks.results import Results
from benchmarks.workloads import Plan

_HEADER = (
    "| Benchmark | Reader | Wall s | CPU s | Redis CPU s | Peak RSS MB | Harvester is |",
    "|---|---|--:|--:|--:|--:|--:|",
)


def setting(plan: Plan) -> dict[str, str]:
    """The hardware and versions that the figures hold for."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    server = subprocess.run([store.binary(), "--version"], capture_output=True, text=True, check=True).stdout
    packages = ("rq-sitemap-harvester", "rq", "redis", "lxml", "Scrapy", "ultimate-sitemap-parser")
    return {
        "Hardware": f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        "System": f"{platform.system()} {platform.release()}, Python {platform.python_version()}",
        "Server": server.partition(" sha=")[0].strip(),
        "Packages": ", ".join(f"{name} {_version(name)}" for name in packages),
        "Runs": f"the median of {plan.repeat}",
    }


def as_markdown(results: Results, setting: dict[str, str]) -> str:
    rows = [_row(results, benchmark, reader) for benchmark, runs in results.runs.items() for reader in runs]
    notes = list(results.notes)
    if results.bytes_per_url:
        notes.insert(0, f"memory: Redis holds {median(results.bytes_per_url):.0f} bytes a URL after deep.")
    blocks = (
        [*_HEADER, *rows] if rows else [],
        [f"- {note}" for note in notes],
        [f"- {name}: {value}" for name, value in setting.items()],
    )
    return "\n\n".join("\n".join(block) for block in blocks if block)


def as_json(results: Results, setting: dict[str, str]) -> str:
    medians = {
        benchmark: {reader: asdict(results.median(benchmark, reader)) for reader in runs}
        for benchmark, runs in results.runs.items()
    }
    return json.dumps({"setting": setting, "medians": medians, **asdict(results)}, indent=2) + "\n"


def _row(results: Results, benchmark: str, reader: str) -> str:
    cost = results.median(benchmark, reader)
    if reader == HARVESTER:
        server_cpu, ratio = f"{cost.server_cpu:.2f}", ""
    else:
        server_cpu, ratio = "", f"{cost.wall / results.median(benchmark, HARVESTER).wall:.2f} times as fast"
    cells = (benchmark, reader, f"{cost.wall:.2f}", f"{cost.cpu:.2f}", server_cpu, f"{cost.peak_rss / 1e6:.0f}", ratio)
    return f"| {' | '.join(cells)} |"


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"
