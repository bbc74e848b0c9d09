import re
import shlex

import pytest

from harvester.admin import operate
from harvester.cli import build
from harvester.core.model import Code, Problem
from harvester.core.remedies import REMEDIES, gravest_first
from harvester.core.settings import Options
from harvester.crawl.records import Sources
from harvester.crawl.roots import parse_root
from harvester.service.commands import Commands


@pytest.mark.parametrize("is_added", [True, False])
def test_every_command_in_a_remedy_is_whole_and_is_accepted(is_added):
    own, known = Commands("http://[::1]:81", "http://[::1]:81", Options(), is_added), build().commands
    spans = [span for remedy in REMEDIES.values() for span in re.findall("`(.+?)`", own.filled_in(remedy.action))]
    assert [span for span in spans if span.startswith("--")] == ["--signing-key"]  # which is the workers'
    commands = [shlex.split(span)[1:] for span in spans if span.startswith("harvester ")]
    assert len(commands) > 40
    for name, *args in commands:
        known[name].make_context(name, list(args))
        assert args[0] in (own.site, "SITEMAP", "DOMAIN") and "N" not in args and (is_added or name != "add")


def test_a_command_doubles_the_sites_own_limit_and_gives_the_site_no_new_source(new_fleet):
    store, action = new_fleet().store, "`harvester add SITE --update --timeout N` `harvester remove SITE`"
    roots = {"a.test": "https://a.test", "b.test/$(x).xml": "'https://b.test/$(x).xml'"}
    roots["c.test/s.xml?token=hunter2"] = "START_SITEMAP"
    for root, shown in roots.items():
        operate.add(store, [(site := parse_root(root), {"timeout": 7.0})])
        filled = Commands.of(store, site.name, Sources()).filled_in(action)
        assert filled == f"`harvester add {shown} --update --timeout 14` `harvester remove {site.name}`"


def test_what_kept_a_file_from_being_read_comes_before_what_is_commoner():
    codes = [Code.BAD_URL, Code.BAD_VALUE, Code.BAD_VALUE, Code.BOT_CHECK]
    problems = [Problem(f"http://a.test/{number}.xml", code, "") for number, code in enumerate(codes)]
    assert gravest_first(problems) == [Code.BOT_CHECK, Code.BAD_VALUE, Code.BAD_URL]
