"""Requests listed pages, as politely as sitemaps, to see which a search engine would not index."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from urllib.parse import unquote

from harvester.audit import engines, placement
from harvester.audit.findings import AuditCode, Finding, Listing
from harvester.core.model import Code
from harvester.crawl import answers, retry, robots
from harvester.crawl.download import download, retry_later
from harvester.crawl.driver import Step
from harvester.crawl.records import Task
from harvester.formats import urls
from harvester.formats.hosts import HostMap
from harvester.formats.notes import Notes
from harvester.local.run import LocalRun
from harvester.local.threads import Halt, Threads
from harvester.web.fetch import FetchError, Response

_BYTES_READ = 256 * 1024  # a page that is read to its end leaves its connection fit for the next
_THREADS = 16
_MOST_BEHIND = 50_000  # pages that wait for a slow one ahead of them


@dataclass
class CheckedPage:
    listing: Listing
    requested: bool = False
    status: int | None = None
    """Of the listed URL itself."""
    final_url: str | None = None
    final_status: int | None = None
    error: FetchError | None = None
    signals: engines.PageSignals = engines.PageSignals()
    """With only the addresses that are not the page's own."""
    disallowed: str = ""
    """Why robots.txt keeps out the crawler that it is judged for."""
    has_ended: bool = False

    @property
    def findings(self) -> list[Finding]:
        url, sitemap, line, _ = self.listing
        return [Finding(sitemap, *flaw, line, url, 1, self.status, self.final_url) for flaw in self._flaws()]

    def _flaws(self) -> Iterator[tuple[AuditCode, str]]:
        if self.disallowed:
            yield AuditCode.PAGE_DISALLOWED, self.disallowed
        was_kept_out = self.error is not None and self.error.code is Code.DISALLOWED
        if self.status not in (None, 200) and self.final_url != self.listing.url:
            ending = f"which fails: {self.error}" if self.error else f"which answers {self.final_status}"
            # Listing the address that it leads to is no remedy if that is dead.
            is_dead = not was_kept_out and (self.error or self.final_status != 200)
            code = AuditCode.PAGE_FAILED if is_dead else AuditCode.PAGE_REDIRECTS
            yield code, f"HTTP {self.status} leads to {self.final_url}, {ending}"
        elif was_kept_out:
            if not self.disallowed:
                yield AuditCode.NOT_CHECKED, "not requested, as robots.txt disallows it for this audit's own user agent"
        elif self.error:
            yield AuditCode.PAGE_FAILED, str(self.error)
        elif self.final_status not in (None, 200):  # one that comes back to itself, as for a cookie, is fine
            yield AuditCode.PAGE_FAILED, f"HTTP {self.final_status}"
        else:
            if self.signals.refresh:
                yield AuditCode.PAGE_REDIRECTS, f"a meta refresh leads to {self.signals.refresh[:2048]}"
            if self.signals.noindex:
                yield AuditCode.PAGE_NOINDEX, f"{self.signals.noindex} says not to index it"
            if self.signals.canonicals:
                yield AuditCode.CANONICAL_ELSEWHERE, f"its canonical is {self.signals.canonicals[0][:2048]}"


def check_pages(
    run: LocalRun, pages: Iterable[tuple[Listing, bool]], tick: Callable[[], None]
) -> Generator[CheckedPage, None, None]:
    """Each page in its turn, once its request has ended. Those that are not marked pass through with no request."""
    halt = Halt()
    driver = run.driver.continued(halt)
    line: deque[CheckedPage] = deque()

    def wait() -> Iterator[CheckedPage]:
        for page in threads.ready():
            page.has_ended = True
        while line and line[0].has_ended:
            yield line.popleft()
        tick()

    with (
        closing(run.transport),
        closing(Threads[CheckedPage](max(_THREADS, run.plan.options.per_host), halt)) as threads,
    ):
        try:
            for listing, wanted in pages:
                while not threads.has_room or len(line) >= _MOST_BEHIND:
                    yield from wait()
                page = CheckedPage(listing, requested=wanted, has_ended=not wanted)
                if wanted:
                    threads.start(partial(_request, run.step(Task(listing.url), driver), page))
                if wanted or line:
                    line.append(page)
                else:
                    yield page
            while line:
                yield from wait()
        except KeyboardInterrupt:
            yield from (page for page in line if page.has_ended)
            raise


def _request(step: Step, page: CheckedPage) -> CheckedPage:
    url = page.listing.url

    def permit(hop: str) -> float:
        page.final_url = hop
        return robots.permit(step, hop)

    def note(response: Response) -> float:
        page.status, page.final_status = page.status or response.status, response.status
        return 0

    if url not in step.task.trails:  # an attempt begins; else one goes on after a wait
        page.status = page.final_status = None
    try:
        response = download(step, url, most=_BYTES_READ, permit=permit, delay_after=note)
        with response.body:
            if check := answers.bot_check(response):
                raise check
            if response.status == 200 and response.url == url:
                page.signals = _signals(step, response)
        if response.status >= 400:
            retry_later(step, retry.status_error(response))
    except FetchError as error:
        retry_later(step, error)
        page.error = error
    if page.status is None:
        page.final_url = None
    origin = urls.origin(url)
    for _, _, message in placement.disallowed([url], origin, step.driver.robots(origin), step.options):
        page.disallowed = message
    return page


def _signals(step: Step, response: Response) -> engines.PageSignals:
    headers, hosts = response.headers, HostMap(None, step.options.map_host)
    html = answers.start_of(response) if "html" in headers.get("Content-Type", "html").lower() else ""
    tags, link, refresh = headers.getlist("X-Robots-Tag"), headers.get("Link", ""), headers.get("Refresh", "")
    found = engines.page_signals(response.url, html, tags, link, refresh)

    def is_elsewhere(url: str) -> bool:
        return bool(url) and unquote(hosts.apply(url, Notes())) != unquote(response.url)

    others = tuple(filter(is_elsewhere, found.canonicals))
    return found._replace(canonicals=others, refresh=found.refresh if is_elsewhere(found.refresh) else "")
