"""The library: a site's sitemaps, read in this process. docs/library.md is its manual."""

import inspect
import io
import os
import warnings
from collections.abc import Awaitable, Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from itertools import chain, repeat
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Any, Literal, Self, TypeVar, Unpack, cast

from harvester.core.errors import HarvesterError, InputError, ProblemWarning, ReadError, spooling
from harvester.core.forks import imported
from harvester.core.masking import masked
from harvester.core.model import Child, Code, Entry, Problem, State
from harvester.core.settings import Options, Use, offered
from harvester.crawl.records import Plan
from harvester.formats import parquet
from harvester.formats.batch import Batch
from harvester.formats.document import Document
from harvester.formats.notes import Notes, UnreadableError, quoted
from harvester.formats.since import Since, When
from harvester.formats.urls import normalize
from harvester.inputs.keywords import CallKeywords, flags_as_keywords, options_of, seconds_of, site_of
from harvester.local.run import LocalRun, Read

if TYPE_CHECKING:
    import pyarrow
    import requests

_Kind = Literal["urlset", "index", "text", "rss", "atom"]

_PARALLELISM = 4
_CALLBACKS = ("sitemap_filter", "on_sitemap", "on_problem")
_Function = TypeVar("_Function", bound=Callable[..., object])
_OWN_KEYWORDS = """
Keywords:
    since: Keep only what is dated from then on: text such as "7d", a date, a datetime or a timedelta.
    parallelism: Files in hand at a time. Default: 4.
    session: A requests.Session to send every request through.
    deadline: Seconds for the whole call. What is unread by then makes it a partial read.
    strict: Raise ReadError on a partial read.
    sitemap_filter: Called with each index's children. It returns those to read.
    on_sitemap: Called with each file's address and its entries.
    on_problem: Called with each Problem at the end, in place of the warning.
"""
_RAISES = """
Raises InputError if the root or a keyword cannot be used, and ReadError if nothing could be read.
Any lesser problem is a ProblemWarning.
"""


class Keywords(CallKeywords, total=False):
    since: When
    parallelism: int | None
    session: "requests.Session | None"
    deadline: float | timedelta | None
    strict: bool
    sitemap_filter: Callable[[list[Child]], Iterable[Child] | Awaitable[Iterable[Child]]] | None
    on_sitemap: Callable[[str, list[Entry]], object] | None
    on_problem: Callable[[Problem], object] | None


def documented(function: _Function) -> _Function:
    """Ends the docstring with the keywords, which `**keywords` hides from `help()`."""
    lines = []
    for option in offered(Options, Use.LIBRARY):
        default = f" Default: {option.default}." if option.default else ""
        lines.append(f"    {option.name}: {option.metadata['help']}{default}\n")
    function.__doc__ = f"{function.__doc__}\n{_OWN_KEYWORDS}{''.join(lines)}{_RAISES}"
    return function


class Entries(chain[Entry]):
    """An iterator over entries. `close()`, or the end of a `with` block, cuts its downloads."""

    _generator: Generator[Entry, None, None]

    def __new__(cls, generator: Generator[Entry, None, None]) -> Self:
        # With `chain` as the base, no Python method is called for each entry.
        self = super().__new__(cls, generator)
        self._generator = generator
        return self

    def close(self) -> None:
        self._generator.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@dataclass(frozen=True)
class Sitemap:
    """One parsed file. An index has children; the other kinds have entries."""

    kind: _Kind
    entries: list[Entry]
    children: list[Child]
    problems: list[Problem]


@documented
def urls(root: str, **keywords: Unpack[Keywords]) -> list[str]:
    """The URLs that a site or a start sitemap lists, each once."""
    found: dict[str, None] = {}
    with closing(LibraryCall(root, keywords).batches()) as batches:
        for _, batch in batches:
            found.update(dict.fromkeys(batch.urls))
    return list(found)


@documented
def urls_by_sitemap(root: str, **keywords: Unpack[Keywords]) -> dict[str, list[str]]:
    """For each file that lists pages, its URLs, each once."""
    found: dict[str, list[str]] = {}
    with closing(LibraryCall(root, keywords).batches()) as batches:
        for sitemap, batch in batches:
            found.setdefault(sitemap, []).extend(batch.urls)
    return {sitemap: list(dict.fromkeys(listed)) for sitemap, listed in found.items()}


@documented
def entries(root: str, **keywords: Unpack[Keywords]) -> Entries:
    """Every listing, duplicates included, in bounded memory. Use it in a `with` block if you may stop early."""
    batches = LibraryCall(root, keywords).batches()  # bad input raises here, not at the first entry

    def each() -> Generator[Entry, None, None]:
        with closing(batches):
            for sitemap, batch in batches:
                yield from as_entries(sitemap, batch)

    return Entries(each())


@documented
def table(root: str, **keywords: Unpack[Keywords]) -> "pyarrow.Table":
    """A row for each URL, with the columns of `harvester urls -o FILE.parquet`. Needs the extra `parquet`."""
    listed = []
    parquet.arrow()  # before the first request
    with closing(LibraryCall(root, keywords).batches()) as batches:
        for sitemap, batch in batches:
            listed.append(parquet.entry_batch(batch, site=site_of(root).name, sitemap=masked(sitemap)))
    return parquet.entry_table(listed)


def parse(
    source: bytes | str | os.PathLike[str] | IO[bytes] | IO[str],
    *,
    base: str | None = None,
    strict: bool = False,
    on_problem: Callable[[Problem], object] | None = None,
    max_bytes: int | str = Options.max_bytes,
    max_gzip_layers: int = Options.max_gzip_layers,
    max_sitemaps: int = Options.max_sitemaps,
    max_url_length: int | str = Options.max_url_length,
) -> Sitemap:
    """Parse one sitemap or feed: its bytes, its path, or an open file. `base` is its address, for relative URLs."""
    limits = {"max_bytes": max_bytes, "max_gzip_layers": max_gzip_layers}
    options = options_of(limits | {"max_sitemaps": max_sitemaps, "max_url_length": max_url_length})
    address = normalize(base) if isinstance(base, str) else None
    if base is not None and not address:
        raise InputError(f"base must be an http(s) address, not {quoted(str(base))}")
    name = address or (os.fspath(source) if isinstance(source, str | os.PathLike) else "")
    notes = Notes()
    with _opened(source) as body:
        try:
            document = Document(body, options, notes, address=address)
            found = [entry for batch in document for entry in as_entries(name, batch)]
        except UnreadableError as error:
            problem = _in_keywords(Problem(name, error.code, str(error)))
            raise ReadError(f"{name or 'the source'}: {problem.message}", [problem]) from None
    problems = list(map(_in_keywords, notes.problems(name)))
    state = State.COMPLETE if notes.whole else State.PARTIAL
    for answer in _report(name or "the source", state, problems, strict, on_problem, callers=1):
        _not_awaited(answer)
    return Sitemap(cast(_Kind, document.kind), found, document.children, problems)


def as_entries(sitemap: str, batch: Batch) -> Iterator[Entry]:
    """No Python code runs for an entry: that of `Entry(...)` would cost more than the tuple."""
    columns = [batch.columns.get(name) or repeat(None) for name in Entry._fields[2:]]
    return map(partial(tuple.__new__, Entry), zip(batch.urls, repeat(sitemap), *columns))


class LibraryCall:
    """One call's checked keywords, and what it does with each file. The callbacks run in whichever thread uses it.

    A method that calls a callback gives back its answer, which the asyncio functions await.
    """

    def __init__(self, root: str, keywords: Keywords) -> None:
        own_keywords = sorted(Keywords.__optional_keys__ - CallKeywords.__optional_keys__)
        site, options = site_of(root), options_of(keywords, own_keywords, Use.LIBRARY)
        parallelism = keywords.get("parallelism")
        parallelism = _PARALLELISM if parallelism is None else parallelism
        deadline = seconds_of("deadline", keywords.get("deadline"))
        if type(parallelism) is not int or parallelism < 1:
            raise InputError(f"parallelism must be a whole number of at least 1, not {parallelism!r}")
        for name in _CALLBACKS:
            if not (keywords.get(name) is None or callable(keywords.get(name))):
                raise InputError(f"{name} must be a function")
        send = None
        if (session := keywords.get("session")) is not None:
            send, options = imported("harvester.web.session").adopt(session, options)
        self._keywords, self._since = keywords, Since.of("since", keywords.get("since"))
        self._new_run = partial(LocalRun, Plan.of(site, options), parallelism, deadline, send)

    def batches(self) -> Generator[tuple[str, Batch], None, None]:
        run, reads = self.begin()
        with closing(reads):
            for read in reads:
                _not_awaited(self.announce(read))
                self.follow(read, _not_awaited(self.choose(read)))
                yield from self.take(read)
        for answer in self.end(run, callers=2):
            _not_awaited(answer)

    def begin(self) -> tuple[LocalRun, Generator[Read, None, None]]:
        run = self._new_run()
        return run, _reads(run)

    def announce(self, read: Read) -> object:
        if not (on_sitemap := self._keywords.get("on_sitemap")):
            return None
        sitemap = read.task.key
        return on_sitemap(sitemap, [entry for batch in self._kept(read) for entry in as_entries(sitemap, batch)])

    def choose(self, read: Read) -> object:
        followed = {task.key for task in read.follow}
        children = [child for child in read.record.children if child.url in followed]
        sitemap_filter = self._keywords.get("sitemap_filter")
        return sitemap_filter(children) if sitemap_filter and children else children

    def follow(self, read: Read, children: object) -> None:
        """Read only the `children` that `choose` answered with."""
        tasks = {task.key: task for task in read.follow}
        chosen = [getattr(child, "url", "") for child in children] if isinstance(children, Iterable) else [""]
        if not tasks.keys() >= set(chosen):
            raise InputError("sitemap_filter must return some of the children that it was given")
        read.follow = [tasks[url] for url in chosen]

    def take(self, read: Read) -> Iterator[tuple[str, Batch]]:
        sitemap, process = read.task.key, os.getpid()
        for batch in self._kept(read):
            yield sitemap, batch
            if os.getpid() != process:  # its threads are gone, and its files are the parent's
                raise HarvesterError("an iterator that was begun before a fork cannot go on in the child")

    def end(self, run: LocalRun, *, callers: int) -> Iterable[object]:
        site, found, keywords = run.plan.site.name, run.survey(), self._keywords
        problems = list(map(_in_keywords, found.problems))
        if found.state is State.NO_SITEMAP:
            problems = [Problem(site, Code.NOT_FOUND, "no sitemap was found; if you know of one, give its address")]
        strict, on_problem = keywords.get("strict", False), keywords.get("on_problem")
        return _report(site, found.state, problems, strict, on_problem, callers=callers + 1)

    def _kept(self, read: Read) -> Iterator[Batch]:
        return filter(None, map(self._since.entries, read.batches()))


def _in_keywords(problem: Problem) -> Problem:
    return replace(problem, message=flags_as_keywords(problem.message))


def _reads(run: LocalRun) -> Generator[Read, None, None]:
    with spooling():  # not round the callbacks, whose errors are their own
        yield from run.reads()


def _not_awaited(answer: object) -> object:
    """A callback's answer. An async callback would never run, so it is refused."""
    if inspect.iscoroutine(answer):
        answer.close()
        raise InputError(f"the callback {answer.__name__} is async; only aurls and aentries can await it")
    return answer


def _report(
    name: str,
    state: State,
    problems: Sequence[Problem],
    strict: bool,
    on_problem: Callable[[Problem], object] | None,
    *,
    callers: int,
) -> Iterable[object]:
    """Raise, warn, or give an iterator that calls `on_problem` with each problem.

    `callers` counts the frames between this one and the user's, at whose line a warning should point.
    """
    if not problems:
        return ()
    verdict = {State.FAILED: "could not be read", State.PARTIAL: "was read in part"}.get(state, "has problems")
    shown = (
        f"{one.message} ({one.code}{f' in {one.sitemap}' * (one.sitemap not in ('', name))})" for one in problems[:3]
    )
    message = f"{name} {verdict}: {' | '.join(shown)}" + f" | and {len(problems) - 3:,} more" * (len(problems) > 3)
    if state is State.FAILED or (strict and state is State.PARTIAL):
        raise ReadError(message, problems)
    if on_problem is not None:
        return map(on_problem, problems)
    warnings.warn(ProblemWarning(message, problems), stacklevel=callers + 2)
    return ()


@contextmanager
def _opened(source: Any) -> Iterator[IO[bytes]]:
    """The source, in a form that can be read twice. A caller's file is read from where it stands, and left open."""
    if isinstance(source, bytes | bytearray | memoryview):
        yield io.BytesIO(source)
        return
    if isinstance(source, str) and source.lstrip().startswith(("<", "http://", "https://")):
        raise InputError("parse takes a string for a path: give a sitemap's text as bytes, or its address to entries()")
    if not (isinstance(source, str | os.PathLike) or hasattr(source, "read")):
        raise InputError(f"parse takes bytes, a path or a file object, not {type(source).__name__}")
    with spooling(), TemporaryFile() as copy:
        copy.writelines(_blocks(source))
        yield copy


def _blocks(source: Any) -> Iterator[bytes]:
    try:
        opened: Any = open(source, "rb") if isinstance(source, str | os.PathLike) else nullcontext(source)  # noqa: SIM115
        with opened as file:
            if isinstance(file.read(0), str):  # the mark outranks whatever encoding the text declares
                yield file.read().removeprefix("\ufeff").encode("utf-8-sig", "replace")
            while block := file.read(65536):
                yield block
    except Exception as error:  # each kind of file object has errors of its own
        raise InputError(f"cannot read {quoted(str(source))}: {getattr(error, 'strerror', None) or error}") from None
