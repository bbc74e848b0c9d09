"""Profiles side by side, as tables for a terminal and as one HTML file that needs nothing else."""

from collections.abc import Callable, Sequence
from itertools import accumulate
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
    filters: Sequence[str] = ()
    """Whatever kept some of its pages from being counted, as it would be typed."""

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


class Ages(NamedTuple):
    """Of one site's pages in one section."""

    shares: list[Share]
    """In the order of `AGES`."""
    median: str
    """The age of its middle dated page."""


def tables(profiles: Sequence[SiteProfile]) -> dict[str, list[tuple[str, list[Share]]]]:
    """By heading, the rows: each is a label, and each site's share."""

    def rows(counts: list[dict[str, int]], label: Callable[[str], str]) -> list[tuple[str, list[Share]]]:
        by_name = zip(*map(_shares, counts), strict=True)
        return [(label(name), list(shares)) for name, shares in zip(counts[0], by_name, strict=True)]

    return {
        "Section": rows([one.folders for one in profiles], _section_label),
        "Age of lastmod": rows([one.ages for one in profiles], AGES.__getitem__),
        "Language": rows([one.languages for one in profiles], str),
    }


def section_ages(profiles: Sequence[SiteProfile]) -> list[tuple[str, list[Ages]]]:
    """For each section, its label and each site's ages."""
    return [
        (_section_label(name), [_ages(one.folder_ages[name]) for one in profiles]) for name in profiles[0].folder_ages
    ]


def _shares(counts: dict[str, int]) -> list[Share]:
    total = max(1, sum(counts.values()))
    return [Share(urls, 100 * urls / total) for urls in counts.values()]


def _ages(counts: dict[str, int]) -> Ages:
    """A section that the site lacks has no median."""
    dated = sum(counts.values()) - counts["undated"]
    up_to = zip(counts, accumulate(counts.values()), strict=True)
    median = next((AGES[age] for age, urls in up_to if urls and 2 * urls >= dated), "")
    return Ages(_shares(counts), median)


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
    page = template.render(sites=subjects, profiles=profiles, tables=tables(profiles), ages=section_ages(profiles))
    return str(page).encode()


def _section_label(section: str) -> str:
    label = "/ (top level)" if section == "/" else unquote(section)
    return label if len(label) <= _LONGEST_LABEL else label[:_LONGEST_LABEL] + "..."
