import pytest

from harvester.core import units


@pytest.mark.parametrize(
    ("text", "size"),
    [
        *{"50000": 50_000, "1_000": 1000, "12B": 12, "200MB": 200_000_000, "1GiB": 2**30, " 1.1 kb": 1100}.items(),
        *dict.fromkeys(["", "MB", "1.5", "-1", "200M", "1,5GB", "1e9", "9" * 5000]).items(),
    ],
    ids=lambda value: str(value)[:12],
)
def test_size(text, size):
    assert units.size(text) == size


def test_duration():
    assert list(map(units.seconds, ["90s", "1d12h", "0.5w", "7", "1M", ""])) == [90, 129_600, 302_400, None, None, None]
