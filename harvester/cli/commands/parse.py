import sys
from pathlib import Path
from typing import Annotated

import typer

from harvester.cli.options import opened
from harvester.cli.output import OutputFormat, writing
from harvester.cli.terminal import say
from harvester.core.errors import InputError
from harvester.core.masking import masked
from harvester.core.settings import Options
from harvester.formats import urls
from harvester.formats.batch import Batch
from harvester.formats.document import Document
from harvester.formats.notes import Notes, UnreadableError, quoted


def parse(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The file, or - for standard input.")],
    base: Annotated[str | None, typer.Option(metavar="URL", help="The file's address, for relative URLs.")] = None,
    format: Annotated[OutputFormat, typer.Option(help="All but text give every field.")] = OutputFormat.TEXT,
    max_bytes: Annotated[int, typer.Option(metavar="BYTES", help="Bytes of it, unpacked.")] = Options.max_bytes,
    max_gzip_layers: Annotated[int, typer.Option(metavar="N", help="Layers of gzip.")] = Options.max_gzip_layers,
    max_sitemaps: Annotated[int, typer.Option(metavar="N", help="Children of an index.")] = Options.max_sitemaps,
    max_url_length: Annotated[int, typer.Option(metavar="BYTES", help="Bytes of one URL.")] = Options.max_url_length,
) -> int:
    """Print the entries of a local sitemap or feed, or the children of an index.

    Needs no network and no Redis. Exits with 1 if the file is not a sitemap, or is not whole.

    \b
    Examples:
      harvester parse sitemap.xml.gz
      curl -s https://example.com/feed | harvester parse - --format jsonl
    """
    if file.parts[:1] in (("http:",), ("https:",)):
        raise InputError("parse reads only local files; `harvester harvest ADDRESS -o -` fetches a sitemap")
    options = Options(
        max_bytes=max_bytes, max_gzip_layers=max_gzip_layers, max_sitemaps=max_sitemaps, max_url_length=max_url_length
    )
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
