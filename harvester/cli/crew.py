"""Starts a command's worker processes."""

import tempfile

from harvester.errors import InputError
from harvester.settings import Crew
from harvester.store.connect import Store
from workers.supervisor import Supervisor


def supervisor(store: Store, crew: Crew) -> Supervisor:
    if crew.temp_dir:
        try:
            tempfile.TemporaryFile(dir=crew.temp_dir).close()
        except OSError as error:
            raise InputError(f"cannot use {crew.temp_dir} as --temp-dir: {error.strerror}") from None
        tempfile.tempdir = crew.temp_dir
    return Supervisor(store.url, crew.workers, crew.slots)
