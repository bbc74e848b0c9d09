import re

from harvester.core.model import Code, Problem
from harvester.core.remedies import GRAVE, MILD, REMEDIES, gravest_first
from tests.service.programs import ROOT


def test_every_code_has_a_remedy_in_the_words_of_the_manual():
    assert REMEDIES.keys() == set(Code)
    _, *tables = (ROOT / "docs/problems.md").read_text().split("\n## ")
    for table, remedies in zip(tables, (GRAVE, MILD), strict=True):
        rows = re.findall(r"^\| `(.+?)` \| (.+?) \| (.+?) \|$", table, re.M)
        assert {code: (cause, action) for code, cause, action in rows} == remedies


def test_what_kept_a_file_from_being_read_comes_before_what_is_commoner():
    codes = [Code.BAD_URL, Code.BAD_VALUE, Code.BAD_VALUE, Code.BOT_CHECK]
    problems = [Problem(f"http://a.test/{number}.xml", code, "") for number, code in enumerate(codes)]
    assert gravest_first(problems) == [Code.BOT_CHECK, Code.BAD_VALUE, Code.BAD_URL]
