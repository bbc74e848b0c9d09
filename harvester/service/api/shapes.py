"""What the API takes and gives, from which its OpenAPI description is made."""

from dataclasses import Field as Option
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, create_model

from harvester.core.model import Dates, Op, RunKind, State
from harvester.inputs.overrides import OPERATORS_ONLY, OPTIONS, PRIORITIES

_T = TypeVar("_T")


class _Given(BaseModel):
    """Only types are checked here. Values and unknown names are left to `overrides`, which explains its refusals."""

    model_config = ConfigDict(strict=True, extra="allow", json_schema_extra={"additionalProperties": False})

    every: str | float | None = Field(None, description="Such as 30m, 6h or 2d; seconds; or auto.", examples=["6h"])
    at: str | None = Field(None, description="Once a day at this time, UTC, written HH:MM.")
    min_every: str | float | None = Field(None, description="With auto: the least between a file's visits.")
    max_every: str | float | None = Field(None, description="With auto: between sweeps.")
    label: dict[str, str | None] | list[str] | None = Field(None, description="By name, or as NAME=VALUE.")
    priority: Literal[PRIORITIES] | None = None  # type: ignore[valid-type]


def _field(option: Option[Any]) -> Any:
    kind: Any = type(option.default)
    if kind is tuple:
        kind = list[str] | str | dict[str, str] if option.name == "header" else list[str] | str
    elif option.metadata["metavar"] == "BYTES":
        kind = int | str
    elif issubclass(kind, str) and kind is not str:
        kind = Literal[tuple(choice.value for choice in kind)]
    return kind | None, Field(None, description=option.metadata["help"])


_OPTIONS = {name: _field(one) for name, one in OPTIONS.items() if name not in OPERATORS_ONLY}
_WithOptions: Any = create_model("_WithOptions", __base__=_Given, **_OPTIONS)


class NewSite(_WithOptions):  # type: ignore[misc]
    """A root, with the options of `harvester add`."""

    root: str = Field(description="A domain, an origin, or a sitemap's address.", examples=["example.com"])


class SiteChanges(_WithOptions):  # type: ignore[misc]
    """Options that are left out stay as they are, and null unsets one."""

    paused: bool | None = None


class Recipient(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    group: str = Field(
        description="A consumer group that `changes`, `feed` or `Client` has read.", examples=["indexer"]
    )


class _Answer(BaseModel):
    """A later release may add fields. Times are UTC, such as 2026-05-10T09:33:30Z."""

    model_config = ConfigDict(extra="allow", from_attributes=True)


class Paged(BaseModel, Generic[_T]):
    items: list[_T]
    next: str | None = Field(description="The `cursor` of the next page, or null after the last.")


class ProblemAnswer(_Answer):
    sitemap: str
    code: str
    message: str
    count: int


class _SiteAnswer(_Answer):
    id: str
    site: str
    state: State | Literal["new"]
    urls: int
    ended: str | None


class ListedAnswer(_SiteAnswer):
    problem: str | None = Field(description="The code of its last sweep's gravest problem.")


class SiteAnswer(_SiteAnswer):
    kind: RunKind | None
    filtered: int
    fingerprints: int = Field(description="How many of its pages `verify` has a fingerprint of.")
    page_requests_today: int = Field(description="Those that count against `verify_budget`.")
    running: bool
    paused: bool
    due: str | None
    redirects_to: str | None
    labels: dict[str, str]
    priority: str
    options: dict[str, Any] | None = Field(description="With *** for secrets. Null if the site was never added.")
    from_defaults: list[str]
    problems: list[ProblemAnswer]


class AddedAnswer(SiteAnswer):
    changed: list[str] = Field(description="If the site was there, the options that this request gave another value.")
    dropped: list[str] = Field(description="If the site was there, the options that it lost by not being given them.")


class EntryAnswer(_Answer):
    """With each field that its sitemap gives, as `harvester urls --format jsonl` prints it."""

    url: str
    sitemap: str


class SitemapAnswer(_Answer):
    sitemap: str
    kind: str | None
    outcome: str
    urls: int
    filtered: int
    dates: Dates | None = Field(description="How far its lastmods can be trusted. Null if it lists no pages.")
    children: int
    problems: list[ProblemAnswer]
    last_read: str | None
    last_change: str | None
    next_visit: str | None


class RunAnswer(_Answer):
    site: str
    kind: RunKind
    state: State
    ended: str
    seconds: float
    urls: int
    added: int
    changed: int
    removed: int
    checked: int
    spared: int
    sitemaps: int
    problems: list[ProblemAnswer]


class PastEventAnswer(_Answer):
    """With a removal's `reason`; a change's `evidence` and any `status`; and `first_sweep` if it came with that."""

    op: Op
    seen: str
    site: str


class LookupAnswer(_Answer):
    url: str
    stored: bool
    site: str | None
    entry: EntryAnswer | None
    near: list[str]
    reason: str | None
    history: list[PastEventAnswer] = Field(description="Its events of the last 30 days, oldest first.")


class GroupAnswer(_Answer):
    group: str
    unread: int
    dropped: int
    refused: int


class FleetAnswer(_Answer):
    sites: int
    states: dict[str, int]
    urls: int
    added: int
    overdue: int
    running: int
    waiting_sitemaps: int
    queued: int
    workers: int
    groups: list[GroupAnswer]
    paused: bool
    paused_sites: int
    blocked: int
