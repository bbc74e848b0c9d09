"""An export's options, and the limits that they come to."""

import re
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from harvester.core.errors import InputError
from harvester.core.settings import LIMITS, check, option, repeatable
from harvester.export import hosts
from harvester.formats import urls, write
from harvester.formats.document import PROTOCOL_BYTES, PROTOCOL_ENTRIES
from harvester.formats.notes import quoted

DATE = r"\d{4}-\d\d-\d\d"

# A name that ended in a date would share its shards' names with a dated set.
_NAME = re.compile(rf"(?!(.*-)?{DATE}$)[a-z0-9][a-z0-9_-]{{0,99}}")


class ShardFormat(StrEnum):
    XML = "xml"
    TEXT = "text"


class ShardBy(StrEnum):
    ORDER = "order"
    HASH = "hash"


class Profile(StrEnum):
    PROTOCOL = "protocol"
    SCHOLAR = "scholar"


class Limits(NamedTuple):
    entries: int
    size: int
    """Bytes before gzip."""

    def inside(self, frame: write.Frame) -> "Limits":
        return Limits(self.entries, self.size - frame.size)


_PROFILES = {Profile.PROTOCOL: Limits(PROTOCOL_ENTRIES, PROTOCOL_BYTES), Profile.SCHOLAR: Limits(20_000, 5_000_000)}
_TEXT_BYTES = 10_000_000


@dataclass(frozen=True)
class ExportOptions:
    name: str = option(
        "", "Files", "Put this name in the files' names, so that several exports can share a folder.", "NAME"
    )
    format: ShardFormat = option(ShardFormat.XML, "Files", "The format of the shards. A text shard holds only URLs.")
    gzip: bool = option(False, "Files", "Compress the shards with gzip.")
    dated: bool = option(False, "Files", "Name each shard after the day on which it last changed.")
    prune: bool = option(
        False, "Files", "Delete the shards of earlier exports under this --name that the index no longer lists."
    )

    include: tuple[str, ...] = repeatable("Pages", "Write only the pages whose URL matches.", "REGEX")
    exclude: tuple[str, ...] = repeatable("Pages", "Leave out the pages whose URL matches.", "REGEX")

    sitemap_url: str = option(
        "", "Addresses", "Where the output folder is served. Default: the host's root.", "URL|/PATH"
    )
    base_url: tuple[str, ...] = repeatable(
        "Addresses", "Write the pages' URLs with this scheme and host instead of their own.", "URL"
    )

    shard_by: ShardBy = option(
        ShardBy.ORDER,
        "Shards",
        "Fill the shards in the order of the input, or by hash, which keeps each URL in the same shard from"
        " one export to the next.",
    )
    profile: Profile = option(
        Profile.PROTOCOL,
        "Shards",
        "The size of a shard. protocol allows 50,000 URLs and 50 MiB (10 MB of text). scholar allows 20,000"
        " URLs and 5 MB.",
    )
    max_shard_urls: int | None = option(None, LIMITS, "The most URLs in a shard. Default: as --profile says.", "N")
    max_shard_bytes: int | None = option(
        None, LIMITS, "The largest shard, before compression. Default: as --profile says.", "BYTES"
    )

    estimate_changefreq: bool = option(
        False, "Missing values", "Estimate a missing changefreq from the entry's list of `modified` dates."
    )
    default_priority: bool = option(
        False, "Missing values", "Fill in a missing priority: 1.0 for a home page, and 0.5 for any other."
    )

    def __post_init__(self) -> None:
        check(self)
        if self.name and not _NAME.fullmatch(self.name):
            raise InputError("--name takes up to 100 small letters, digits, - and _, and cannot end in a date")
        if self.limits.entries > PROTOCOL_ENTRIES:
            raise InputError(f"--max-shard-urls must be at most the protocol's {PROTOCOL_ENTRIES}")
        if self.limits.size > PROTOCOL_BYTES:
            raise InputError(f"--max-shard-bytes must be at most the protocol's {PROTOCOL_BYTES}")
        if self.room.size < 1:
            raise InputError(f"--max-shard-bytes must be more than the {self.syntax.frame.size} of an empty shard")
        for text in self.base_url:
            if not (url := _address(text)) or url != urls.origin(url) + "/":
                raise InputError(f"--base-url takes a scheme and a host, like https://example.com, not {quoted(text)}")
        if not _address(self.sitemap_url or "/", "https://example.com"):
            raise InputError("--sitemap-url takes a folder's address or path, like https://example.com/maps/ or /maps/")

    @property
    def stem(self) -> str:
        """What the names of the set's files start with."""
        return f"sitemap-{self.name}" if self.name else "sitemap"

    @property
    def syntax(self) -> write.Syntax:
        return write.TEXT if self.format is ShardFormat.TEXT else write.XML

    @property
    def limits(self) -> Limits:
        entries, size = _PROFILES[self.profile]
        size = min(size, _TEXT_BYTES) if self.format is ShardFormat.TEXT else size
        return Limits(self.max_shard_urls or entries, self.max_shard_bytes or size)

    @cached_property
    def room(self) -> Limits:
        """For a shard's entries."""
        return self.limits.inside(self.syntax.frame)

    @property
    def index_room(self) -> Limits:
        return _PROFILES[self.profile].inside(write.INDEX)

    @cached_property
    def bases(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(urls.origin(url) for url in map(_address, self.base_url) if url))

    def served_at(self, origin: str, subfolder: str) -> str:
        """The address, with its last slash, of the folder that holds this host's set."""
        url = (_address(self.sitemap_url or "/", origin) or "").rstrip("/") + "/"
        if not urls.is_absolute(urls.trim(self.sitemap_url)):
            return url
        if urls.origin(url) in self.bases:  # no set may name another's host
            return hosts.moved(url, origin)
        return url + hosts.in_url(subfolder) + "/" if subfolder else url


def _address(text: str, origin: str | None = None) -> str | None:
    """The normal form of an address that a file's name can follow. Given an origin, it may be a path."""
    url = urls.normalize(origin + text if origin and re.match("/(?!/)", text) else text)
    plain = url and "?" not in url and url.startswith(urls.origin(url) + "/") and hosts.is_usable(urls.origin(url))
    return url if plain else None
