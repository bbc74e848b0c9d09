"""`--since`: keeps what is dated from some instant on, and what has no date."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from harvester.core import units
from harvester.core.errors import InputError
from harvester.formats import dates
from harvester.formats.batch import Batch

When = str | date | timedelta | None

SINCE_HELP = "Leave out the pages whose lastmod is before this date, or older than a duration such as 7d."


@dataclass(frozen=True)
class Since:
    lastmod: str = ""
    """The earliest that is kept. The default keeps all."""
    typed: str = ""

    @classmethod
    def of(cls, name: str, when: When) -> "Since":
        """A duration counts back from now. `name` is the option's, for the error."""
        if when is None or when == "":
            return cls()
        moment = when
        with suppress(OverflowError):
            if isinstance(moment, str) and (seconds := units.seconds(moment.strip())) is not None:
                moment = timedelta(seconds=seconds)
            if isinstance(moment, timedelta) and moment >= timedelta():
                moment = datetime.now(UTC) - moment
        if isinstance(moment, str | date) and (lastmod := dates.lastmod(str(moment))):
            return cls(lastmod, str(when))
        raise InputError(f"{name} takes a time such as 2026-05-10, 2026-05-10T09:30Z, 12h, 7d or 2w, not {when!r}")

    def keeps(self, lastmod: str | None) -> bool:
        return not lastmod or lastmod >= self.lastmod

    def entries(self, batch: Batch) -> Batch:
        return batch.select(map(self.keeps, batch.lastmods)) if self.lastmod else batch
