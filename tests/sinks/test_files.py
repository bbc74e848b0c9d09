import errno
import os
import time

import pytest

from harvester.core.errors import SinkError
from harvester.sinks.folder import Folder
from tests.rig.servers import until


def files(folder):
    """What a crawler would pick up, in order."""
    return [(path.suffix, path.read_text()) for path in sorted(folder.iterdir()) if path.is_file()]


def test_nutch_gets_seeds_with_lastmod_and_score(feeding, tmp_path):
    seeds, root = tmp_path / "new" / "seeds", feeding.site.root
    feeding.harvest("/a 2026-01-01 0.8", "/b")
    feeding.feed("nutch", "--to", seeds)
    feeding.harvest("/a 2026-02-02 0")
    feeding.feed("nutch", "--to", seeds)
    assert files(seeds) == [
        (".txt", f"{root}/a\tlastmod=2026-01-01T00:00:00Z\tnutch.score=0.8\n{root}/b\n"),
        (".txt", f"{root}/a\tlastmod=2026-02-02T00:00:00Z\tnutch.score=0.0\n"),
    ]
    assert feeding.unread() == 0


def test_heritrix_schedules_new_pages_and_forces_changed_ones(feeding, tmp_path):
    root = feeding.site.root
    feeding.harvest("/a 2026-01-01", "/b")
    feeding.feed("heritrix", "--to", tmp_path)
    feeding.harvest("/a 2026-02-02", "/c")
    feeding.feed("heritrix", "--to", tmp_path)
    assert files(tmp_path) == [
        (".schedule", f"F+ {root}/a L {root}/\nF+ {root}/b L {root}/\n"),
        (".schedule", f"F+ {root}/c L {root}/\n"),
        (".force", f"F+ {root}/a L {root}/\n"),
    ]


def test_folder_that_goes_away_and_comes_back_loses_nothing(feeding, tmp_path):
    seeds = tmp_path / "seeds"
    feeding.harvest("/a")
    feed = feeding.start("nutch", "--to", seeds, "--follow")
    until(lambda: seeds.exists() and files(seeds))
    away = seeds.rename(tmp_path / "away")
    feeding.harvest("/a", "/b")
    assert "cannot write to" in feed.stderr.readline()
    away.rename(seeds)
    until(lambda: (".txt", f"{feeding.site.root}/b\n") in files(seeds))
    feed.terminate()


def test_file_is_synced_out_of_sight_and_its_name_after(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(os, "fsync", lambda fd: seen.append((os.fstat(fd), files(tmp_path))))
    Folder(str(tmp_path)).write(".txt", ["a"])
    (draft, before), (folder, after) = seen
    assert (draft.st_size, before) == (2, [])
    assert (folder.st_ino, after) == (tmp_path.stat().st_ino, [(".txt", "a\n")])


def test_full_disk_leaves_no_file(tmp_path, monkeypatch):
    def full(_fd):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(SinkError, match="No space left"):
        Folder(str(tmp_path)).write(".txt", ["a"])
    assert [path.name for path in tmp_path.rglob("*")] == [".drafts"]


def test_names_sort_in_order_though_the_clock_is_set_back(tmp_path, monkeypatch):
    Folder(str(tmp_path)).write(".txt", ["0"])
    monkeypatch.setattr(time, "time_ns", lambda: 1)
    restarted = Folder(str(tmp_path))
    for number in range(1, 12):
        restarted.write(".txt", [str(number)])
    assert [int(text) for _, text in files(tmp_path)] == list(range(12))
