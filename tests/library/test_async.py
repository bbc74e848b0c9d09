import asyncio
import threading
from contextlib import aclosing

import pytest

import harvester
from tests.library.test_library import endless
from tests.rig.servers import until
from tests.rig.web import Reply, urlset


def own_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("harvester")]


async def listed(root, **keywords):
    return [entry async for entry in harvester.aentries(root, **keywords)]


def test_they_give_what_the_plain_forms_give(loopback):
    root = loopback().shards(a=urlset("/1 2020-01-01", "/2"), b=urlset("/2 2026-01-01", "/3")).root
    keywords = {"parallelism": 1, "since": "2025"}
    assert (
        asyncio.run(harvester.aurls(root, **keywords)) == harvester.urls(root, **keywords) == [f"{root}/2", f"{root}/3"]
    )
    assert asyncio.run(listed(root, **keywords)) == list(harvester.entries(root, **keywords))


def test_the_loop_runs_during_a_download_and_callbacks_run_in_it(loopback):
    answered, threads = threading.Event(), []
    site = loopback({"/sitemap.xml": lambda _: Reply(urlset("/1")) if answered.wait(30) else 403})

    async def main():
        task = asyncio.create_task(
            harvester.aurls(
                f"{site.root}/sitemap.xml", on_sitemap=lambda *_: threads.append(threading.current_thread())
            )
        )
        while "/sitemap.xml" not in site.asked:
            await asyncio.sleep(0.01)
        answered.set()
        return await task

    assert asyncio.run(main()) == [f"{site.root}/1"]
    assert threads == [threading.current_thread()]


@pytest.mark.parametrize("read", [harvester.aurls, listed])
def test_cancelling_cuts_the_downloads(loopback, read):
    hung_up, before = threading.Event(), own_threads()
    site = loopback().shards(a=endless(hung_up))

    async def main():
        task = asyncio.create_task(read(site.root))
        while "/a.xml" not in site.asked:
            await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(asyncio.wait_for(main(), 30))
    assert hung_up.wait(10)
    until(lambda: set(own_threads()) <= set(before))


def test_closing_cuts_the_downloads(loopback):
    hung_up = threading.Event()
    site = loopback().shards(
        slow=endless(hung_up), a=lambda _: until(lambda: "/slow.xml" in site.asked) and urlset("/1")
    )

    async def main():
        async with aclosing(harvester.aentries(site.root)) as entries:
            return await anext(entries)

    assert asyncio.run(main()).url == f"{site.root}/1"
    assert hung_up.wait(10)


def test_errors_and_warnings_reach_the_caller(loopback):
    with pytest.raises(harvester.InputError):
        harvester.aentries("example.com", since="soon")
    with pytest.raises(harvester.ReadError):
        asyncio.run(harvester.aurls(f"{loopback().root}/gone.xml"))
    with pytest.warns(harvester.ProblemWarning) as warned:
        asyncio.run(listed(loopback().shards(a=urlset("/1"), b=404).root))
    assert [one.filename for one in warned if one.category is harvester.ProblemWarning] == [__file__]


def test_async_callbacks_are_awaited_here_and_refused_elsewhere(loopback):
    site, called = loopback().shards(a=urlset("/1 never"), b=urlset("/2")), []

    async def note(first, *_):
        await asyncio.sleep(0)
        called.append(getattr(first, "code", first))

    async def first_only(children):
        return children[:1]

    found = asyncio.run(harvester.aurls(site.root, on_sitemap=note, sitemap_filter=first_only, on_problem=note))
    assert (site.paths(found), site.paths(called)) == (["/1"], ["/a.xml", "/sitemap.xml", "bad-value"])
    with pytest.raises(harvester.InputError, match="note is async"):
        harvester.urls(site.root, on_sitemap=note)


def test_an_async_with_block_closes_the_entries(loopback):
    site = loopback({"/sitemap.xml": urlset("/1", "/2")})

    async def first_and_rest():
        async with harvester.aentries(site.root) as entries:
            first = await anext(entries)
        return first.url, [entry async for entry in entries]

    assert asyncio.run(first_and_rest()) == (f"{site.root}/1", [])
