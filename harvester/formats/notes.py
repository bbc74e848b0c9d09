"""What went wrong while one file was read."""

from collections.abc import Iterable

from harvester.core.model import Code, Problem


class Notes:
    """Collects a file's problems, one per code: the first message stands for the rest."""

    def __init__(self) -> None:
        self.filtered = 0
        """Entries that --include and --exclude dropped, which is no problem."""
        self.loss: tuple[Code, str] | None = None
        self._notes: dict[Code, tuple[str, int]] = {}

    def add(self, code: Code, message: str, count: int = 1) -> None:
        first, earlier = self._notes.get(code, (message, 0))
        self._notes[code] = (first, earlier + count)

    def lose(self, code: Code, message: str) -> None:
        """Note that part of the file was not read, so that what is missing from it may still be listed."""
        self.add(code, message)
        self.loss = self.loss or (code, self._notes[code][0])

    @property
    def whole(self) -> bool:
        return self.loss is None

    def problems(self, sitemap: str) -> list[Problem]:
        return [Problem(sitemap, code, message, count) for code, (message, count) in self._notes.items()]


def problems_of(sitemap: str, faults: Iterable[tuple[Code, str]]) -> list[Problem]:
    """One for each code among them."""
    notes = Notes()
    for code, message in faults:
        notes.add(code, message)
    return notes.problems(sitemap)


class UnreadableError(Exception):
    """Nothing can be taken from the file."""

    def __init__(self, code: Code, message: str) -> None:
        self.filtered = 0
        """Entries that --include and --exclude dropped, which is no problem."""
        super().__init__(message)
        self.code = code


def quoted(text: str) -> str:
    """A site's text, made short and printable for a message."""
    return repr(text if len(text) <= 100 else text[:100] + "...")
