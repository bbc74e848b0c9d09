"""Makes entries of a file's hreflang alternates, for --alternates."""

from collections.abc import Iterable, Iterator
from itertools import islice

from harvester.core.model import Row
from harvester.formats.batch import Batch

_BATCH = 3000


def with_alternates(batches: Iterable[Batch]) -> Iterator[Batch]:
    """The batches, and then once each the alternates that have no entry of their own in them.

    An alternate gets no lastmod. Its page's date would outrank the true one that another file may give it.
    """
    listed: set[str] = set()
    unlisted: dict[str, Row | None] = {}
    for batch in batches:
        listed.update(batch.urls)
        stories = batch.columns.get("news") or [None] * len(batch)
        for links, story in zip(batch.columns.get("alternates", ()), stories, strict=False):
            # The translation of a news story is news too, and will expire with it.
            news = story and {name: story[name] for name in ("publication_name", "publication_date") if name in story}
            unlisted.update((url, news or None) for url in (links or {}).values() if url not in listed)
        yield batch

    entries = ((url, news) for url, news in unlisted.items() if url not in listed)
    while some := dict(islice(entries, _BATCH)):
        yield Batch({"url": list(some), "news": list(some.values())})
