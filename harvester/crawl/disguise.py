"""Some sites write an index as a urlset. Its entries all end in .xml, but so do those of a list of XML documents."""

from collections.abc import Iterable, Iterator

from harvester.core.model import Child, Code
from harvester.crawl import answers, scope
from harvester.crawl.download import retry_later
from harvester.crawl.driver import Step
from harvester.crawl.records import Record
from harvester.crawl.request import request
from harvester.formats import markup
from harvester.formats.batch import Batch
from harvester.formats.document import Document
from harvester.formats.notes import Notes
from harvester.web.fetch import FetchError

_ENDINGS = (".xml", ".xml.gz")


class Suspected(Exception):
    """Call `decide`, and parse the file again. Nothing of it has been stored."""


def pages(step: Step, document: Document, notes: Notes) -> Iterator[Batch]:
    """The document's batches, unless they list sitemaps, which become its children. Raises `Suspected`."""
    task, batches = step.task, iter(document)
    for batch in batches:
        if task.lists_sitemaps is False or document.kind in ("rss", "atom") or not _end_in_xml(batch.urls):
            task.lists_sitemaps = False
            yield batch
        elif task.lists_sitemaps:
            notes.add(
                Code.WRONG_ELEMENT, "sitemaps are listed as if they were pages; list them in an index", len(batch)
            )
            document.children += map(Child, batch.urls, batch.lastmods)
        else:
            allowed = (url for url in batch.urls if not scope.matches(step.options.sitemap_exclude, url))
            task.sample = next(allowed, "") if all(_end_in_xml(later.urls) for later in batches) else ""
            task.lists_sitemaps = None if task.sample else False
            raise Suspected


def decide(step: Step, previous: Record) -> None:
    """Look at the start of the task's sample, if it has one. Raises `Wait`."""
    task = step.task
    if not task.sample or task.lists_sitemaps is not None:
        return
    children = [child.url for child in previous.children if not child.guess]
    try:
        task.lists_sitemaps = task.sample in children or _is_sitemap(step, task.sample)
        task.sample = ""
    except FetchError as error:
        retry_later(step, error)
        task.lists_sitemaps = bool(children) and not previous.batches  # as in the last run; the next will ask again


def _end_in_xml(urls: Iterable[str]) -> bool:
    return all(url.endswith(_ENDINGS) or url.partition("?")[0].endswith(_ENDINGS) for url in map(str.lower, urls))


def _is_sitemap(step: Step, url: str) -> bool:
    response, _ = request(step, url, most=answers.START, listed=True)
    with response.body:
        if markup.find_root(answers.start_of(response), Notes()):
            return True
        if error := answers.bot_check(response) or (response.cut and response.cut.transient and response.cut):
            raise error
        return False
