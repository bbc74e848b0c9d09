"""Text sitemaps: one absolute URL to a line."""

import re
from collections.abc import Iterator

from harvester.formats import urls
from harvester.formats.batch import Columns
from harvester.formats.decode import DAMAGE
from harvester.formats.notes import Notes, quoted
from harvester.model import Code

_LONGEST_LINE = 1024 * 1024
_BREAK = re.compile(r"<br ?/?>", re.I)


def read(texts: Iterator[str], notes: Notes) -> Iterator[Columns]:
    return (absolute(some, notes) for some in split(texts, notes))


def split(texts: Iterator[str], notes: Notes) -> Iterator[list[str]]:
    rest = ""
    for text in texts:
        text = rest + text
        if "<" in text and _BREAK.search(text):
            notes.add(Code.REPAIRED, "took <br> for the end of a line")
            text = _BREAK.sub("\n", text)
        *lines, rest = (text.replace("\r", "\n") if "\r" in text else text).split("\n")
        if len(rest) > _LONGEST_LINE:
            rest = rest[:100] + DAMAGE
        yield lines
    if notes.whole:  # the last line of a cut file may be half a URL
        yield [rest]


def absolute(lines: list[str], notes: Notes) -> Columns:
    lines = list(filter(None, lines))
    if lines and urls.all_normal(lines):
        return {"url": lines}
    found = []
    for line in map(urls.trim, lines):
        if line.startswith('"') and line.endswith('"'):  # as a spreadsheet saves a line that holds a comma
            line = line[1:-1]
        if urls.is_absolute(line):
            url, tab, _ = line.partition("\t")
            if tab:
                notes.add(Code.REPAIRED, f"ignored what follows a tab, as in {quoted(line)}")
            found.append(url)
        elif line and not line.startswith("#"):
            notes.add(Code.BAD_URL, f"dropped lines that are not absolute URLs, such as {quoted(line)}")
    return {"url": found}
