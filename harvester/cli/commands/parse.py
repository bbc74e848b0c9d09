import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import typer

from harvester.cli.options import opened
from harvester.cli.output import OutputFormat, writing
from harvester.cli.terminal import say
from harvester.core.errors import InputError
from harvester.core.masking import masked
from harvester.core.settings import LIMITS, Options, option
from harvester.formats import urls
from harvester.formats.batch import Batch
from harvester.formats.document import Document
from harvester.formats.notes import Notes, UnreadableError, quoted


@dataclass(frozen=True)
class FileLimits:
    max_bytes: int = option(Options.max_bytes, LIMITS, "The most to read of the file, after unpacking.", "BYTES")
    max_gzip_layers: int = option(Options.max_gzip_layers, LIMITS, "The most layers of gzip to unpack.", "N")
    max_sitemaps: int = option(Options.max_sitemaps, LIMITS, "The most sitemaps to take from an index.", "N")
    max_url_length: int = option(Options.max_url_length, LIMITS, "Drop any URL longer than this.", "BYTES")


def parse(
    limits: FileLimits,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The file, or - for standard input.")],
    base: Annotated[
        str | None, typer.Option(metavar="URL", help="The file's address, against which relative URLs are resolved.")
    ] = None,
    format: Annotated[
        OutputFormat, typer.Option(help="The format to print. Text has only URLs, and the others have every field.")
    ] = OutputFormat.TEXT,
) -> int:
    """Print the URLs in a local sitemap, index or feed.

    It needs no network and no Redis. It exits with 1 if the file is not a sitemap, or cannot be read whole.

    \b
    Examples:
      harvester parse sitemap.xml.gz
      curl -s https://example.com/feed | harvester parse - --format jsonl
    """
    if file.parts[:1] in (("http:",), ("https:",)):
        raise InputError("parse reads only local files; `harvester harvest ADDRESS -o -` fetches a sitemap")
    options = Options(**asdict(limits))
    address = base and urls.normalize(base)
    if base and not address:
        raise InputError(f"--base must be an http(s) address, not {quoted(base)}")
    shared = {"site": urls.origin(address), "sitemap": address} if address else {}
    notes = Notes()
    with opened(file) as body, writing(format=format) as writer:
        try:
            document = Document(body, options, notes, address=address)
            for batch in document:
                writer.write(batch, **shared)
            addresses = [masked(child.url) for child in document.children]
            lastmods = [child.lastmod for child in document.children]
            writer.write(Batch({"url": addresses, "lastmod": lastmods}), **shared)
        except UnreadableError as error:
            notes.lose(error.code, str(error))
    sys.stdout.flush()
    for problem in notes.problems(str(file)):
        say(
            f"{file}: {problem.code}: {problem.message}"
            + (f" (and {problem.count - 1:,} more)" if problem.count > 1 else "")
        )
    return int(not notes.whole)
