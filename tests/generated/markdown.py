"""What the generated pages share."""

from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
_MARK = "<!-- `make generate` writes the rest of this page from the code. -->"


def page(path, blocks):
    """The page's own introduction, followed by these paragraphs and tables."""
    introduction, _ = path.read_text().split(_MARK)
    return introduction + "\n\n".join([_MARK, *blocks]) + "\n"


def table(headings, rows):
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in [headings, *rows]]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def in_words(items):
    """Such as "a, b and c"."""
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def as_code(names):
    return in_words([f"`{name}`" for name in names])
