"""Makes the commands in a remedy a site's own, so that they can be run as they are shown."""

import re
import shlex
from dataclasses import dataclass
from typing import Self

from harvester.core.masking import masked
from harvester.core.settings import Options
from harvester.crawl.records import Sources
from harvester.store.connect import Store
from harvester.store.sites import registry


@dataclass(frozen=True)
class Commands:
    site: str
    root: str
    """What names the site without giving it another source."""
    options: Options
    is_added: bool

    @classmethod
    def of(cls, store: Store, site: str, sources: Sources) -> Self:
        added = registry.find_readable(store, site)
        if added:
            is_discovered, starts = added.plan.site.discover, list(added.plan.site.starts)
        else:
            is_discovered, starts = bool(sources.listed or sources.guessed or not sources.starts), sources.starts
        # A masked address would be stored as a new start sitemap, so the user has to fill that one in.
        start = next((url for url in starts if masked(url) == url), "START_SITEMAP")
        return cls(site, site if is_discovered else start, added.plan.options if added else Options(), bool(added))

    def filled_in(self, action: str) -> str:
        """Each N becomes twice the site's own limit."""
        if not self.is_added:  # only an added site keeps its options
            action = re.sub(r"harvester add (\w+) --update( --unset [a-z-]+)?", r"harvester harvest \1", action)
        action = re.sub(r"--([a-z-]+) N\b", self._with_doubled_limit, action)
        return re.sub(r"(\w+) SITE\b", self._with_name, action)

    def _with_doubled_limit(self, match: re.Match[str]) -> str:
        limit = getattr(self.options, match[1].replace("-", "_"))
        return f"--{match[1]} {max(1, round(limit * 2))}"

    def _with_name(self, match: re.Match[str]) -> str:
        command = match[1]
        name = self.root if command in ("add", "harvest", "check") else self.site
        return f"{command} {shlex.quote(name).replace('`', '%60')}"  # a backtick would end the code span
