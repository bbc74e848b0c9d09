"""Finds a site's sources: the sitemaps that robots.txt names, the guesses, and its start sitemaps."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from harvester.core.model import Child, Code, Problem
from harvester.core.settings import Options
from harvester.crawl import scope
from harvester.crawl.download import origins, retry_later
from harvester.crawl.driver import Step
from harvester.crawl.records import ROBOTS, Home, Outcome, Record, Sources, Task
from harvester.crawl.robots import RobotsAnswer, fetch_robots, keep_failure
from harvester.crawl.roots import Site
from harvester.formats import urls
from harvester.formats.notes import Notes, problems_of
from harvester.formats.robots import Robots
from harvester.formats.sitemap_lines import named_sitemaps
from harvester.web.fetch import FetchError

GUESSES = ("/sitemap.xml", "/sitemap_index.xml")
FURTHER_GUESSES = (
    "/sitemap-index.xml",
    "/wp-sitemap.xml",
    "/sitemap.txt",
    "/sitemap.xml.gz",
    "/sitemapindex.xml",
    "/sitemap/sitemap.xml",
)

_ABSENT = (Code.NOT_FOUND, Code.WEB_PAGE, Code.NOT_A_SITEMAP)
_MISS = re.compile(r"HTTP 4(?!08|29)")


def read_robots(step: Step, previous: Record, stored: Sources) -> tuple[Record, Home]:
    """A run's first step. The record's children are the `Sitemap:` lines; it has failed if nothing may be fetched."""
    try:
        base, answer = _first_answer(step)
    except FetchError as error:
        retry_later(step, error)
        candidates = origins(step.site)
        is_known = error.unconnected and step.home.base in candidates  # never after a bad certificate
        step.home = step.home if is_known else replace(step.home, base=candidates[step.task.origins_tried])
        return _without_robots(step, error, previous, stored), step.home
    robots, trouble = answer.robots, answer.error
    moved_to = urls.origin(answer.address) if urls.origin(answer.address) != base else None
    if trouble:
        moved_to = step.home.moved_to or moved_to  # an outage may redirect anywhere
    children, problems = _lines(step, Home(base, moved_to), robots or Robots(""), answer.address)
    if trouble:
        children = list(dict.fromkeys(children + _earlier(step, Home(base, moved_to), stored)))
    named = sorted({urls.origin(child.url) for child in children} - {base})
    if trouble and trouble.code in (Code.TOO_LARGE, Code.REFUSED, Code.BOT_CHECK):
        problems.append(Problem(f"{base}/robots.txt", trouble.code, str(trouble)))
    if robots:
        problems += problems_of(f"{base}/robots.txt", answer.faults)
    outcome = Outcome.CUT if robots and trouble else Outcome.READ
    return Record(step.run, outcome, problems, children=children), Home(base, moved_to, named)


def _lines(step: Step, home: Home, robots: Robots, address: str) -> tuple[list[Child], list[Problem]]:
    cleaner = scope.cleaner(address, step.site.name, home, step.options, Notes())
    sitemaps = named_sitemaps(robots.text, address, cleaner.url, cleaner.notes)
    return list(map(Child, sitemaps)), cleaner.notes.problems(f"{home.base}/robots.txt")


def _earlier(step: Step, home: Home, stored: Sources) -> list[Child]:
    """The last run's lines, which it may have read by other rules."""
    hosts = scope.host_map(home, step.options)
    return [Child(hosts.apply(url, Notes())) for url in stored.listed]


def _first_answer(step: Step) -> tuple[str, RobotsAnswer]:
    """Ask for robots.txt at each of the site's origins until one can be connected to."""
    task, candidates = step.task, origins(step.site)
    errors = []
    for origin in candidates[task.origins_tried :]:
        try:
            return origin, fetch_robots(step, origin)
        except FetchError as error:
            if not error.unconnected:
                raise
            errors.append(error)
            task.origins_tried += 1
    task.origins_tried = 0
    errors[0].transient = any(error.transient for error in errors)
    raise errors[0]


def _without_robots(step: Step, error: FetchError, previous: Record, stored: Sources) -> Record:
    """RFC 9309, 2.3.1.4: go by the last good copy, or fetch nothing."""
    url, text = f"{step.home.base}/robots.txt", keep_failure(step, step.home.base, error).text
    earlier = _earlier(step, step.home, stored)
    if text is None and (not step.options.ignore_robots or error.unconnected):
        problem = Problem(url, error.code, f"nothing was fetched, as robots.txt could not be read: {error}")
        return Record(step.run, Outcome.FAILED, [problem], children=earlier, failures=previous.failures + 1)
    went_by = "went on without it" if text is None else "used the last good copy"
    problem = Problem(url, Code.ROBOTS_UNAVAILABLE, f"robots.txt could not be read ({error}); {went_by}")
    last_url = f"{step.home.moved_to or step.home.base}/robots.txt"
    copied, _ = _lines(step, step.home, Robots(text or ""), last_url)
    return Record(step.run, Outcome.UNCHANGED, [problem], children=list(dict.fromkeys([*earlier, *copied])))


class Discovery:
    """The sources of one run. They grow with what its records show, so ask again whenever no task is left."""

    def __init__(
        self, run: str, site: Site, options: Options, home: Home, stored: Sources, records: Mapping[str, Record]
    ) -> None:
        self.robots = records.get(ROBOTS, Record())
        self._current = {url: record for url, record in records.items() if record.run == run}
        self._options, self._home = options, home
        named = [home.base + url.removeprefix(site.name) for url in site.starts]
        pages = [url for url in named if self._is_page(url)]
        self.whole_site = site.discover or bool(pages)
        self.starts = [url for url in named if url not in pages]
        self.listed: list[str] = []
        self.guesses: list[str] = []
        self.feeds: list[str] = []
        self.remembered = stored.guessed
        """The guesses of earlier runs that still count."""
        self.problems: list[Problem] = []
        if self.whole_site:
            self.starts += stored.starts
            self.listed = [child.url for child in self.robots.children]
            if not options.no_guess:
                folders = [f"{home.base}/", *map(self._folder, pages)]
                found_before = [url for url in stored.guessed if url not in stored.feeds]
                self.guesses = _within(folders, options.path or GUESSES) + found_before
                if self._found_nothing():
                    self.guesses += _within(folders, FURTHER_GUESSES)
                if self._found_nothing(or_lost=True):
                    self._follow_links([*pages, home.page])
                if any(self._current.get(url, Record()).kind for url in self._wanted()):
                    self.remembered = found_before
                elif all(url in self._current for url in self._wanted()):
                    self._follow_feeds([*pages, home.page], stored.feeds)

    def tasks(self) -> list[Task]:
        """The sources that this run has not come to yet."""
        if self.robots.outcome is Outcome.FAILED:
            return []
        named = {*self.starts, *self.listed}
        return [Task(url, guess=url not in named) for url in self._wanted() if url not in self._current]

    def _wanted(self) -> list[str]:
        sources = dict.fromkeys(self.starts + self.listed + self.guesses)
        return [url for url in sources if scope.is_fetched(url, 0, self._options)]

    def _found_nothing(self, *, or_lost: bool = False) -> bool:
        """A file that timed out may be a sitemap, and its server has enough to do. A lost one is not yet retired."""
        lost = (Code.NOT_FOUND, Code.WEB_PAGE) if or_lost else ()
        records = map(self._current.get, self._wanted())
        return all(one and (not one.kind or one.has(*lost)) and not one.has(Code.TIMEOUT) for one in records)

    def _follow_links(self, pages: list[str]) -> None:
        self.guesses.append(self._home.page)
        for page in filter(self._is_page, pages):
            linked = [child.url for child in self._current[page].children]
            self.guesses += linked
            if found := next((url for url in linked if self._current.get(url, Record()).kind), None):
                message = f"only this page's <link> names {found}; name it in robots.txt"
                self.problems.append(Problem(page, Code.LINKED_ONLY, message))

    def _follow_feeds(self, pages: list[str], known: list[str]) -> None:
        """Feeds list only recent pages, so a site does not begin to go by them while it may have a sitemap."""
        self.feeds = known
        if self._surely_has_no_sitemap():
            linked = [url for page in filter(self._is_page, pages) for url in self._current[page].feeds]
            self.feeds = list(dict.fromkeys(known + linked))
        self.guesses += self.feeds
        if found := next((url for url in self.feeds if self._current.get(url, Record()).kind), None):
            message = f"no sitemap was found, so the site was read through its feeds, such as {found}"
            self.problems.append(Problem(self._home.page, Code.FEED_ONLY, message))

    def _surely_has_no_sitemap(self) -> bool:
        named = self.starts + self.listed
        if not all(self._current.get(url, Record()).has(*_ABSENT) for url in named):
            return False
        return not any(_is_outage(problem) for url in self._wanted() for problem in self._current[url].problems)

    def _is_page(self, url: str) -> bool:
        record = self._current.get(url)
        return record is not None and record.kind is None and record.has(Code.WEB_PAGE)

    def _folder(self, page: str) -> str:
        path = page.partition("?")[0]
        return urls.folder(path) if "." in path.rpartition("/")[2] else path.rstrip("/") + "/"


def _is_outage(problem: Problem) -> bool:
    """Whether a guess's failure leaves it open if there is such a file. Many servers answer 403 where there is none."""
    return problem.code not in (*_ABSENT, Code.DISALLOWED, Code.TOO_MANY_REDIRECTS) and not _MISS.match(problem.message)


def _within(folders: list[str], paths: Iterable[str]) -> list[str]:
    return [url for path in paths for folder in folders if (url := urls.normalize(folder + path.lstrip("/")))]
