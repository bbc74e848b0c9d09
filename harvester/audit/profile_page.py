"""Profiles side by side, as tables for a terminal and as one HTML file that needs nothing else."""

from collections.abc import Callable, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from harvester.audit.profile import AGES, SiteProfile
from harvester.core.forks import imported
from harvester.core.model import Code, Problem, State
from harvester.core.remedies import GRAVE

_LONGEST_LABEL = 60


class Subject(NamedTuple):
    """A site that was profiled."""

    name: str
    stored: bool
    read: str | None
    """When its sitemaps were."""
    state: State | None
    problems: Sequence[Problem] = ()

    @property
    def label(self) -> str:
        return self.name.removeprefix("https://")

    @property
    def origin(self) -> str:
        when = f" {self.read[:10]} {self.read[11:16]} UTC" if self.read else ""
        return ("stored" if self.stored else "read") + when

    @property
    def caveat(self) -> str:
        """Why its counts may be off."""
        causes = ", ".join(dict.fromkeys(problem.code for problem in self.problems if problem.code in GRAVE))
        causes = causes and f": {causes}"
        waiting = sum(problem.count for problem in self.problems if problem.code is Code.REMOVALS_WAITING)
        unread = {
            State.PARTIAL: f"Some of its sitemaps could not be read{causes}.",
            State.FAILED: f"Its sitemaps could not be read{causes}.",
            State.NO_SITEMAP: "No sitemap was found.",
            State.COMPLETE: "",
            None: "Its first harvest has not ended.",
        }[self.state]
        return f"{unread} URLs that are no longer listed but still count: {waiting:,}.".lstrip() if waiting else unread


class Share(NamedTuple):
    urls: int
    percent: float

    def __str__(self) -> str:
        return "<1%" if 0 < self.percent < 1 else ">99%" if 99 < self.percent < 100 else f"{self.percent:.0f}%"


def sections(profiles: Sequence[SiteProfile]) -> dict[str, list[tuple[str, list[Share]]]]:
    """By heading, the rows: each is a label, and each site's share."""

    def rows(counts: list[dict[str, int]], label: Callable[[str], str]) -> list[tuple[str, list[Share]]]:
        totals = [max(1, sum(one.values())) for one in counts]
        return [
            (
                label(name),
                [Share(one[name], 100 * one[name] / total) for one, total in zip(counts, totals, strict=True)],
            )
            for name in counts[0]
        ]

    return {
        "First folder": rows([one.folders for one in profiles], _folder_label),
        "Age of lastmod": rows([one.ages for one in profiles], AGES.__getitem__),
        "Language": rows([one.languages for one in profiles], str),
    }


def html(subjects: Sequence[Subject], profiles: Sequence[SiteProfile], printable: Callable[[str], str]) -> bytes:
    jinja = imported("jinja2")
    templates = jinja.Environment(
        loader=jinja.PackageLoader("harvester.audit"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    template = templates.get_template("profile.html")
    return str(template.render(sites=subjects, profiles=profiles, sections=sections(profiles))).encode()


def _folder_label(folder: str) -> str:
    label = "/ (top level)" if folder == "/" else unquote(folder)
    return label if len(label) <= _LONGEST_LABEL else label[:_LONGEST_LABEL] + "..."
