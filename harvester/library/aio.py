"""The library's functions for asyncio. The reading is the same; only the wait for each file is moved to a thread."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from typing import Any, Self, Unpack

from harvester.core.model import Entry
from harvester.formats.batch import Batch
from harvester.library.api import Keywords, LibraryCall, as_entries, documented


class AsyncEntries:
    """An async iterator over entries. `aclose()`, or the end of an `async with` block, cuts its downloads."""

    def __init__(self, generator: AsyncGenerator[Entry, None]) -> None:
        self._generator = generator

    def __aiter__(self) -> Self:
        return self

    def __anext__(self) -> Coroutine[Any, Any, Entry]:
        return self._generator.__anext__()

    async def aclose(self) -> None:
        await self._generator.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


@documented
async def aurls(root: str, **keywords: Unpack[Keywords]) -> list[str]:
    """As `urls`, but a callback may be async. Cancelling it cuts the downloads that are under way."""
    found: dict[str, None] = {}
    async with aclosing(_batches(LibraryCall(root, keywords))) as batches:
        async for _, batch in batches:
            found.update(dict.fromkeys(batch.urls))
    return list(found)


@documented
def aentries(root: str, **keywords: Unpack[Keywords]) -> AsyncEntries:
    """As `entries`, but a callback may be async. Cancelling it cuts the downloads that are under way."""
    call = LibraryCall(root, keywords)  # bad input raises here, not at the first entry

    async def each() -> AsyncGenerator[Entry, None]:
        async with aclosing(_batches(call)) as batches:
            async for sitemap, batch in batches:
                for entry in as_entries(sitemap, batch):
                    yield entry

    return AsyncEntries(each())


async def _batches(call: LibraryCall) -> AsyncGenerator[tuple[str, Batch], None]:
    run, reads = call.begin()
    loop = asyncio.get_running_loop()
    thread = ThreadPoolExecutor(1, "harvester")  # its own, so that closing comes after a wait that was cancelled
    try:
        while read := await loop.run_in_executor(thread, next, reads, None):
            await _awaited(call.announce(read))
            call.follow(read, await _awaited(call.choose(read)))
            for found in call.take(read):
                yield found
                await asyncio.sleep(0)  # a big file must not hold the loop
    finally:
        run.halt()
        closed = loop.run_in_executor(thread, reads.close)
        thread.shutdown(wait=False)
        await asyncio.shield(closed)
    for answer in call.end(run, callers=2):
        await _awaited(answer)


async def _awaited(answer: object) -> object:
    return await answer if inspect.isawaitable(answer) else answer
