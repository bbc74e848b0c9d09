import io
import itertools

from harvester.core.settings import Options
from harvester.formats import document
from harvester.formats.notes import Notes


def test_file_that_takes_too_long_to_parse_is_cut(monkeypatch):
    monkeypatch.setattr(document, "time", type("Clock", (), {"monotonic": itertools.count(step=100).__next__}))
    entries = "".join(f"<url><loc>http://a.test/{'x' * 200}/{n}</loc></url>" for n in range(10_000))
    notes = Notes()
    read = document.Document(io.BytesIO(f"<urlset>{entries}</urlset>".encode()), Options(), notes)
    assert 0 < sum(map(len, read)) < 10_000
    assert notes.loss == ("timeout", "not parsed within 120 s; raise --timeout")
