"""The manual's links lead somewhere."""

import re
from pathlib import Path

TOP = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in [*TOP.glob("*.md"), *TOP.glob("docs/**/*.md")]}


def test_links_lead_to_files_and_headings():
    for page, text in PAGES.items():
        for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / name).resolve() if name else page
            assert target.exists(), f"{page.name} links to {name}"
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.M)
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert not anchor or anchor in anchors, f"{page.name} links to {name}#{anchor}"
