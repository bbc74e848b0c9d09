"""Which URLs that are no longer listed leave the set now, which wait, and for what reason. Pure."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from harvester.core.model import Code, Problem, Reason
from harvester.crawl import scope
from harvester.crawl.records import ROBOTS, Home, Plan, Record
from harvester.crawl.survey import Survey
from harvester.formats import parameters, urls
from harvester.formats.batch import Batch
from harvester.snapshots.stored import BatchRef

LONGEST_WAIT = 5
"""Sweeps."""
LARGE_SITE = 1000
SUDDENLY_EMPTY = 10
"""A file that loses so many entries and lists none is not believed at once."""
MOST_PASSES = 6


class Pass(NamedTuple):
    """One reading of all a site's files. A pass can miss a page that moves into a file which it has already read."""

    number: int
    is_steady: bool
    """Whether no page was seen to move between files, and no index changed, since the pass before."""

    def missed(self, unlisted: BatchRef) -> BatchRef:
        """The batch, marked with the first pass that has missed it. Only the passes of one sweep count."""
        is_first_miss = self.number == 1 or not unlisted.missed_from
        return unlisted.but(missed_from=self.number) if is_first_miss else unlisted

    def confirms(self, unlisted: BatchRef) -> bool:
        """While pages are moving, two passes in a row can miss the same one. All the passes of a sweep hardly can."""
        misses = self.number - unlisted.missed_from + 1
        return unlisted.fleeting or misses >= (2 if self.is_steady else MOST_PASSES)

    @property
    def can_be_followed(self) -> bool:
        """What a steady pass is the first to miss has only just gone, and is left for the next sweep."""
        return self.number == 1 or (not self.is_steady and self.number < MOST_PASSES)


class Verdict(NamedTuple):
    removed: list[BatchRef]
    waiting: dict[BatchRef, str]
    """With the reason for which each waits."""
    is_doubted: bool = False
    """Whether some look like a mistake of the site's, which the next sweep may confirm is none."""
    needs_another_pass: bool = False

    def problems(self, site: str) -> list[Problem]:
        entries: Counter[str] = Counter()
        for ref, why in self.waiting.items():
            entries[why] += ref.entries
        message = "URLs that are no longer listed stay until a later run agrees, as {}"
        return [Problem(site, Code.REMOVALS_WAITING, message.format(why), count) for why, count in entries.items()]


def decide(
    unlisted: list[BatchRef],
    found: Survey,
    records: Mapping[str, Record],
    this_pass: Pass,
    *,
    size: int,
    was_doubted: bool,
) -> Verdict:
    """`size` is the site's before the sweep, and `was_doubted` is from the verdict of the sweep before."""
    # Only a sweep that requests every sitemap can end a doubt, and only about URLs that the earlier one lacked too.
    ends_doubt = was_doubted and found.saw_all and not found.holds_removals
    not_cleared = [ref for ref in unlisted if not (ends_doubt and ref.waited)]
    size_after_cleared = size - (_entries(unlisted) - _entries(not_cleared))
    doubt = _doubt(not_cleared, found, size_after_cleared, size)
    hold = "they may have moved to a sitemap that was not read" if found.holds_removals else doubt
    emptied = _emptied(not_cleared, found, records)

    waiting: dict[BatchRef, str] = {}
    for ref in not_cleared:
        why = hold or emptied.get(ref.sitemap)
        if why and (ref.waited < LONGEST_WAIT or found.skipped):
            waiting[ref] = why
    # A sweep that could not read every file keeps a doubt open, but does not count as the first of two that agree.
    counts_as_seen = was_doubted or not found.holds_removals
    is_doubted = bool(waiting and (doubt or emptied)) and counts_as_seen

    unconfirmed = [ref for ref in unlisted if ref not in waiting and not this_pass.confirms(ref)]
    waiting |= dict.fromkeys(unconfirmed, "the sitemaps changed while they were read")
    removed = [ref for ref in unlisted if ref not in waiting]
    return Verdict(removed, waiting, is_doubted, bool(unconfirmed) and this_pass.can_be_followed)


def _doubt(unlisted: list[BatchRef], found: Survey, remaining_size: int, size: int) -> str:
    """Why the removals look like a mistake of the site's, if they do."""
    is_over_half = _entries(unlisted) * 2 > remaining_size
    if found.foreign and (is_over_half or any(ref.sitemap in found.foreign for ref in unlisted)):
        return f"{min(found.foreign)} lists only pages that are out of scope; if the site has moved, add its new root"
    return "that is over half of the site" if is_over_half and size > LARGE_SITE else ""


def _emptied(unlisted: list[BatchRef], found: Survey, records: Mapping[str, Record]) -> dict[str, str]:
    """Gives the reason for each sitemap whose entries went because it, or an index above it, suddenly lists nothing."""
    lost: Counter[str] = Counter()
    causes: dict[str, str] = {}
    for ref in unlisted if found.empty else ():
        url: str | None = ref.sitemap
        climbed = set()
        # Climb through the files that have gone.
        while url and url in records and url not in found.live and url not in climbed:
            climbed.add(url)
            url = records[url].parent
        if url and url in found.empty:
            causes[ref.sitemap] = url
            lost[url] += ref.entries
    return {sitemap: f"{url} suddenly lists nothing" for sitemap, url in causes.items() if lost[url] >= SUDDENLY_EMPTY}


def _entries(refs: Iterable[BatchRef]) -> int:
    return sum(ref.entries for ref in refs)


def mark_fleeting(refs: list[BatchRef], records: Mapping[str, Record]) -> list[BatchRef]:
    """Whether a batch is of a feed or a news sitemap shows only once its whole file has been read."""
    fleeting = {url for url, record in records.items() if record.is_feed or record.is_news}
    return [ref.but(fleeting=True) if ref.sitemap in fleeting and not ref.lasting else ref for ref in refs]


def blocked_hosts(records: Mapping[str, Record]) -> set[str]:
    return {urls.host(url) for url, record in records.items() if url != ROBOTS and record.has(Code.BLOCKED)}


def reasons(plan: Plan, home: Home, ref: BatchRef, removed: Batch, record: Record, *, is_blocked: bool) -> list[Reason]:
    """One for each removed entry, given its file's record. Whether another site holds it is asked later."""
    if is_blocked:
        return [Reason.WITHDRAWN] * len(removed)
    usual, options = Reason.EXPIRED if ref.fleeting else Reason.UNLISTED, plan.options
    pages = scope.Pages.of(plan.site.name, home, ref.sitemap, record.address or ref.sitemap, options)
    is_narrow = record.has(Code.OUT_OF_SCOPE)

    def is_filtered_out(url: str) -> bool:
        if len(url) > options.max_url_length or parameters.stripped(url, options.strip_param) != url:
            return True
        is_included = not options.include or scope.matches(options.include, url)
        return not is_included or scope.matches(options.exclude, url) or (is_narrow and not pages.in_scope(url))

    has_filters = options.include or options.exclude or options.strip_param
    if not (has_filters or is_narrow or record.has(Code.URL_TOO_LONG)):
        return [usual] * len(removed)
    return [Reason.WITHDRAWN if is_filtered_out(url) else usual for url in removed.urls]
