import json
import os
import signal
from pathlib import Path

import pytest

from harvester.core.errors import InputError
from harvester.export.options import ShardFormat
from tests.export.folder import pages


def after_each_rename(monkeypatch, look):
    rename = Path.replace
    monkeypatch.setattr(Path, "replace", lambda *paths: (rename(*paths), look()))


def test_a_reader_sees_the_old_set_or_the_new(folder, monkeypatch):
    folder.export(pages("ab"), dated=True, max_shard_urls=1)
    seen = []
    after_each_rename(monkeypatch, lambda: seen.append(folder.urls()))
    folder.export(pages("cde"), day=2, dated=True, max_shard_urls=1, prune=True)
    assert seen == [pages("ab")] * 4 + [pages("cde")]


def test_an_interrupt_waits_for_the_index(folder, monkeypatch):
    folder.export(pages("a"))
    after_each_rename(monkeypatch, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        folder.export(pages("cde"), max_shard_urls=1)
    assert folder.urls() == pages("cde")


def test_trouble_with_one_host_changes_no_set(folder):
    folder.export(pages("a", "https://a.test") + pages("a", "https://b.test"))
    (folder.path / "b.test/sitemap-2.xml").mkdir()
    before = folder.files()
    with pytest.raises(InputError, match="is a folder"):
        folder.export(pages("xy", "https://a.test") + pages("xy", "https://b.test"), max_shard_urls=1, prune=True)
    assert folder.files() == before


def test_the_same_input_touches_no_served_file(folder):
    folder.export(pages("ab"))
    before = [os.stat(folder.path / name).st_ino for name in folder.names()]
    assert folder.export(pages("ab"), day=2).changed == 0
    assert [os.stat(folder.path / name).st_ino for name in folder.names()] == before


def test_a_shard_that_was_damaged_or_deleted_is_written_again(folder):
    folder.export(pages("ab"), max_shard_urls=1)
    (folder.path / "sitemap-1.xml").unlink()
    (folder.path / "sitemap-2.xml").write_text("oops")
    folder.export(pages("ab"), max_shard_urls=1)
    assert folder.urls() == pages("ab")


def test_pruning_takes_only_what_this_name_wrote(folder):
    options = {"format": ShardFormat.TEXT, "dated": True, "max_shard_urls": 1}
    for name in ("releases", "releases-old", "releases-1", ""):
        folder.export(pages("abc"), name=name, **options)
    (folder.path / "sitemap-releases-2026-04-01-1.txt").write_text("never exported")
    (folder.path / "sitemap-releases-2026-05-01-3.txt").write_text("taken over since")
    folder.export(pages("x"), day=2, name="releases", **options)
    before = set(folder.names())
    folder.export(pages("x"), day=3, name="releases", prune=True, **options)
    assert before - set(folder.names()) == {f"sitemap-releases-2026-05-01-{number}.txt" for number in (1, 2)}
    assert folder.shards("sitemap-releases-index.xml") == {"sitemap-releases-2026-05-02-1.txt": pages("x")}


def test_a_manifest_cannot_name_other_files(folder):
    folder.export(pages("a"))
    path = folder.path / ".sitemap.json"
    manifest = json.loads(path.read_text())
    other = folder.path.with_name("other.xml")
    other.write_bytes(folder.read("sitemap-1.xml"))
    manifest["files"]["../other.xml"] = manifest["files"]["sitemap-1.xml"]
    path.write_text(json.dumps(manifest))
    folder.export(pages("b"), prune=True)
    assert other.exists()


@pytest.mark.parametrize("damage", ["", "[]", '{"shards": {"1": 2}}', '{"splits": [1]}'])
def test_with_a_damaged_manifest_nothing_is_pruned(folder, damage):
    folder.export(pages("ab"), max_shard_urls=1)
    (folder.path / ".sitemap.json").write_text(damage)
    assert (folder.export(pages("c"), prune=True).pruned, folder.urls()) == (0, pages("c"))
