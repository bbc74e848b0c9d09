"""A SQLite database in the temporary folder. It has no name, so it is gone however the process ends."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager

from harvester.core.errors import HarvesterError, temp_trouble


@contextmanager
def scratch_database() -> Iterator[sqlite3.Connection]:
    on_disk = not os.environ.get("TMPDIR") and os.access("/var/tmp", os.W_OK)  # /tmp is often memory
    folder = "/var/tmp" if on_disk else tempfile.gettempdir()
    try:
        with closing(sqlite3.connect("")) as database:
            # SQLite read TMPDIR when it was imported, which was before --temp-dir could set it.
            database.execute("PRAGMA temp_store_directory = '{}'".format(folder.replace("'", "''")))
            yield database
    except sqlite3.DatabaseError as error:  # after one write has failed, the next finds the file malformed
        raise HarvesterError(temp_trouble(error.__context__ or error, folder)) from None
