"""The tutorial's commands print what it shows."""

import re
import sys
from pathlib import Path

import pytest

from tests.rig.servers import redis_binary
from tests.tutorial import PAGE, follow


def test_the_tutorial_runs_as_shown():
    page = PAGE.read_text()
    compared = follow(page, Path(sys.executable).parent, Path(redis_binary()).parent)
    assert compared == len(re.findall(r"^```(?!sh)\w", page, re.M))


@pytest.mark.parametrize(
    "page, complaint",
    [
        ("```sh\necho 3 URLs\n```\n\n```text\n4 URLs\n```\n", r"-4 URLs\n\+3 URLs"),
        ("```sh\necho 2026-01-10T00:00:00Z\n```\n\n```text\n2026-01-11T00:00:00Z\n```\n", "-2026-01-11"),
        ("```sh\ncat missing\necho fine\n```\n", "failed:\ncat: missing"),
    ],
)
def test_a_wrong_page_fails(page, complaint):
    with pytest.raises(AssertionError, match=complaint):
        follow(page)
