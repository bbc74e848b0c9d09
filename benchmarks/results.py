"""What the runs came to, and its medians."""

import sys
from dataclasses import astuple, dataclass, field
from statistics import median

from benchmarks.measure import Cost


@dataclass
class Results:
    runs: dict[str, dict[str, list[Cost]]] = field(default_factory=dict)
    """By benchmark, then by reader."""
    bytes_per_url: list[float] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, benchmark: str, reader: str, cost: Cost) -> None:
        self.runs.setdefault(benchmark, {}).setdefault(reader, []).append(cost)
        print(f"{benchmark}: {reader} {cost.wall:.2f} s", file=sys.stderr)

    def median(self, benchmark: str, reader: str) -> Cost:
        """The median of each figure, taken apart from the others."""
        return Cost(*map(median, zip(*map(astuple, self.runs[benchmark][reader]), strict=True)))
