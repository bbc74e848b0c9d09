"""The library's functions for asyncio. The reading is the same; only the wait for each file is moved to a thread."""

import asyncio
from collections.abc import AsyncGenerator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from typing import Unpack

from harvester.core.model import Entry
from harvester.formats.batch import Batch
from harvester.library.api import Keywords, LibraryCall, as_entries


async def aurls(root: str, **keywords: Unpack[Keywords]) -> list[str]:
    """As `urls`. Cancelling it cuts the downloads that are under way."""
    found: dict[str, None] = {}
    async with aclosing(_batches(LibraryCall(root, keywords))) as batches:
        async for _, batch in batches:
            found.update(dict.fromkeys(batch.urls))
    return list(found)


def aentries(root: str, **keywords: Unpack[Keywords]) -> AsyncGenerator[Entry, None]:
    """As `entries`. Cancelling it, or `aclose()`, cuts the downloads that are under way."""
    call = LibraryCall(root, keywords)  # bad input raises here, not at the first entry

    async def each() -> AsyncGenerator[Entry, None]:
        async with aclosing(_batches(call)) as batches:
            async for sitemap, batch in batches:
                for entry in as_entries(sitemap, batch):
                    yield entry

    return each()


async def _batches(call: LibraryCall) -> AsyncGenerator[tuple[str, Batch], None]:
    run, reads = call.begin()
    loop = asyncio.get_running_loop()
    thread = ThreadPoolExecutor(1, "harvester")  # its own, so that closing comes after a wait that was cancelled
    try:
        while read := await loop.run_in_executor(thread, next, reads, None):
            for found in call.take(read):
                yield found
                await asyncio.sleep(0)  # a big file must not hold the loop
    finally:
        run.halt()
        closed = loop.run_in_executor(thread, reads.close)
        thread.shutdown(wait=False)
        await asyncio.shield(closed)
    call.end(run, callers=2)
