"""Tables for people: how runs ended, what went wrong, and what to do about it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import IO

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from harvester.cli.terminal import printable
from harvester.core.model import Problem, State, Summary
from harvester.core.remedies import NO_SITEMAP

_MOST_SITES = 30
_MOST_OF_A_CODE = 2
_COLOURS = {State.FAILED: "red", State.PARTIAL: "yellow", State.NO_SITEMAP: "blue", State.COMPLETE: "green"}


class Report:
    def __init__(self, file: IO[str]) -> None:
        self._console = Console(file=file, width=None if file.isatty() else 400, highlight=False, markup=False)

    def line(self, text: str = "", style: str = "") -> None:
        self._console.print(Text(printable(text), style), soft_wrap=True)

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[str | float]], *, figures: bool = False) -> None:
        """With `figures`, all columns but the first are set to the right, as numbers are."""
        rows = list(rows)
        is_figure = [
            (figures and at > 0) or bool(rows and not isinstance(rows[0][at], str)) for at in range(len(headings))
        ]
        columns = [
            Column(Text(printable(name)), justify="right" if right else "left", overflow="fold")
            for name, right in zip(headings, is_figure, strict=True)
        ]
        table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        for row in rows:
            table.add_row(*map(_cell, row))
        self._console.print(table)

    def problems(self, problems: Iterable[Problem]) -> None:
        seen: Counter[str] = Counter()
        for problem in problems:
            seen[problem.code] += 1
            if seen[problem.code] <= _MOST_OF_A_CODE:
                more = f" (and {problem.count - 1:,} more)" if problem.count > 1 else ""
                self.line(f"  {problem.code}: {problem.sitemap}")
                self.line(f"    {problem.message}{more}", "dim")
        for code, count in seen.items():
            if count > _MOST_OF_A_CODE:
                self.line(f"  {code}: {count - _MOST_OF_A_CODE:,} more")

    def summaries(self, summaries: Sequence[Summary]) -> None:
        worst_first = sorted(summaries, key=lambda one: (list(_COLOURS).index(one.state), not one.problems))
        shown = sorted(worst_first[:_MOST_SITES], key=lambda one: one.site)
        self.table(
            ("Site", "State", "URLs", "Added", "Changed", "Removed", "Sitemaps", "Time"),
            ((s.site, s.state, s.urls, s.added, s.changed, s.removed, s.sitemaps, float(s.seconds)) for s in shown),
        )
        if checked := sum(one.checked for one in summaries):
            spared = sum(one.spared for one in summaries)
            self.line(f"Pages checked: {checked:,}. Events spared, as only the date had moved: {spared:,}.")
        for summary in shown:
            if summary.problems or summary.state is State.NO_SITEMAP:
                self.line()
                self.line(summary.site, "bold")
                self.problems(summary.problems)
                if summary.state is State.NO_SITEMAP:
                    self.line(f"  {NO_SITEMAP}")
        if len(summaries) > 1:
            states = ", ".join(f"{count:,} {state}" for state, count in Counter(s.state for s in worst_first).items())
            self.line()
            self.line(f"{sum(one.urls for one in summaries):,} URLs from {len(summaries):,} sites: {states}.")
        if len(summaries) > len(shown):
            self.line(f"The {len(shown)} that fared worst are shown; --json gives all.")


def _cell(value: str | float) -> Text:
    if isinstance(value, str):
        return Text(printable(value), _COLOURS.get(value, ""))  # type: ignore[call-overload]
    return Text(f"{value:.1f} s" if isinstance(value, float) else f"{value:,}")
