"""What must hold for every file."""

import gzip
import io
import re
from datetime import UTC, datetime, timedelta, timezone
from random import Random
from unittest.mock import patch
from xml.sax.saxutils import escape

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from harvester.formats import dates, extended, fields, markup, plain, repair, sitemap, unpack, urls
from harvester.formats.batch import MOST, Batch
from harvester.formats.clean import Cleaner
from harvester.formats.elements import columns_of
from harvester.formats.notes import Notes
from harvester.formats.robots import Robots
from harvester.formats.sitemap_lines import named_sitemaps
from tests.formats.files import EXTENSIONS, NAMESPACE, SITE, A, atom, index, read, rss, url, urlset


def strung(*parts, most=8):
    return st.lists(st.sampled_from(parts), max_size=most).map("".join)


def some(**optional):
    return st.fixed_dictionaries({}, optional=optional)


PAGES = strung(*"abZ09-_~,;=&/", "%C3%A9", "&amp;", "&copy=", "?q=").map(f"{SITE}/p".__add__)
PAGES = PAGES.filter(lambda page: "&amp;" not in page.partition("?")[2])  # there it would be unescaped
WORDS = strung(*"aé€日😀 <>&\"'", "]]>", "</url>", "<url>", "<!--", "-->", "&lt;").map("({})".format)
DATES = st.datetimes(datetime(1990, 1, 1), datetime(2040, 1, 1)).map(lambda at: f"{at:%Y-%m-%dT%H:%M:%S}Z")
IMAGES = st.fixed_dictionaries({"loc": PAGES}, optional={"title": WORDS, "caption": WORDS})
VIDEOS = st.fixed_dictionaries(
    {"content_loc": PAGES}, optional={"title": WORDS, "publication_date": DATES, "tag": st.lists(WORDS, min_size=1)}
)
ENTRIES = st.fixed_dictionaries(
    {"url": PAGES},
    optional={
        "lastmod": DATES,
        "changefreq": st.sampled_from(sorted(fields.CHANGEFREQS)),
        "priority": st.integers(0, 100).map(lambda number: number / 100),
        "alternates": st.dictionaries(st.sampled_from(["de", "en-GB", "x-default"]), PAGES, min_size=1),
        "images": st.lists(IMAGES, min_size=1, max_size=2),
        "videos": st.lists(VIDEOS, min_size=1, max_size=2),
        "news": st.fixed_dictionaries({"title": WORDS, "publication_name": WORDS, "publication_date": DATES}),
    },
)
RANDOMS = st.randoms(use_true_random=True)
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "iso-8859-1", "windows-1251", "us-ascii", "euc-jp"]


class Speller:
    """Writes entries in one of the many ways that mean the same."""

    def __init__(self, random):
        self.random = random
        self.encoding = random.choice(ENCODINGS)
        self.own = random.choice(["", "", "sm:"])
        self.prefixes = {name: random.choice([name, f"ns{at}"]) for at, name in enumerate(EXTENSIONS)}

    def file(self, body, root="urlset"):
        bindings = [f'xmlns:{self.prefixes[name]}="{uri}"' for name, uri in EXTENSIONS.items()]
        bindings.append(f"xmlns{':sm' if self.own else ''}='{NAMESPACE}'")
        style = self.random.choice(["", '<?xml-stylesheet type="text/xsl" href="/a.xsl?v=1&b"?>', "<!DOCTYPE urlset>"])
        prolog = f'<?xml version="1.0" encoding="{self.encoding.removesuffix("-sig")}"?>{style}{self.gap()}'
        text = f"{prolog}<{self.own}{root} {' '.join(bindings)}>{body}</{self.own}{root}>{self.gap()}"
        data = text.encode(self.encoding, "xmlcharrefreplace")
        for _ in range(self.random.choice([0, 0, 1, 2, 3])):
            at = self.random.randrange(len(data))
            data = gzip.compress(data[:at], 1) + gzip.compress(data[at:], 1)
        return data

    def entry(self, entry, name="url"):
        fields = [self.value(f"{self.own}loc", entry["url"])]
        fields += [self.value(self.own + key, entry[key]) for key in ("changefreq", "priority") if key in entry]
        if "lastmod" in entry:
            zone = timezone(timedelta(minutes=self.random.choice([0, 330, -480])))
            moment = datetime.fromisoformat(entry["lastmod"]).astimezone(zone)
            fields.append(self.value(f"{self.own}lastmod", moment.isoformat()))
        for language, href in entry.get("alternates", {}).items():
            link = f"{self.prefixes['xhtml']}:link"
            fields.append(f"<{link} href='{escape(href)}'\nhreflang=\"{language}\" rel='alternate' />")
        for kind in ("image", "video"):
            fields.append("".join(self.details(kind, details) for details in entry.get(f"{kind}s", [])))
        if "news" in entry:
            fields.append(self.details("news", entry["news"]))
        return self.parent(self.own + name, fields) + self.gap()

    def details(self, kind, details):
        prefix, fields = self.prefixes[kind], []
        for key, value in details.items():
            if key == "publication_name":
                fields.append(self.parent(f"{prefix}:publication", [self.value(f"{prefix}:name", value)]))
            else:
                fields.append("".join(self.value(f"{prefix}:{key}", v) for v in (value if key == "tag" else [value])))
        return self.parent(f"{prefix}:{kind}", fields)

    def parent(self, name, fields):
        self.random.shuffle(fields)
        return f"<{name}>{self.gap()}{self.gap().join(fields)}</{name}{self.random.choice(['', ' '])}>"

    def value(self, name, value):
        text, padding = str(value), self.random.choice(["", "", "\r\n\t "])
        at = self.random.randrange(len(text))
        spellings = [escape(text), "".join(f"&#x{ord(c):x};" for c in text)]
        spellings.append(f"{escape(text[:at])}<!-- - -->&#{ord(text[at])};{escape(text[at + 1 :])}")
        if text.isascii() or self.encoding.startswith("utf"):
            spellings.append(f"<![CDATA[{text.replace(']]>', ']]]]><![CDATA[>')}]]>")
        return f"<{name}>{padding}{self.random.choice(spellings)}{padding}</{name}>"

    def gap(self):
        return self.random.choice(["", "", "\n  ", "\r\n\t", f"<!--\n{A}\n{url(A) * 2}</urlset><![CDATA[ -->"])


@settings(max_examples=80)
@given(st.lists(ENTRIES, max_size=4), RANDOMS)
def test_entries_survive_any_spelling(entries, random):
    speller = Speller(random)
    assert read(speller.file("".join(map(speller.entry, entries)))) == ("urlset", entries, [], set(), True)


@settings(max_examples=40)
@given(st.lists(st.tuples(PAGES, DATES), max_size=4), RANDOMS)
def test_children_survive_any_spelling(children, random):
    speller = Speller(random)
    body = "".join(speller.entry({"url": loc, "lastmod": date}, "sitemap") for loc, date in children)
    assert read(speller.file(body, "sitemapindex")) == ("index", [], children, set(), True)


@settings(max_examples=12)
@given(st.lists(ENTRIES, min_size=2, max_size=4), RANDOMS, st.integers(2000, 9000))
def test_entries_survive_the_ends_of_blocks_and_pieces(entries, random, block):
    speller = Speller(random)
    body = "".join(map(speller.entry, entries))
    times = 200_000 // len(body) + 1
    with patch.object(unpack, "BLOCK", block):
        assert read(speller.file(body * times)) == ("urlset", entries * times, [], set(), True)


WRITERS = {
    "urlset": lambda pages: urlset(*(url(escape(page), "<lastmod>2026-05-10</lastmod>") for page in pages)),
    "unclosed": lambda pages: urlset(*(f"<url><loc><![CDATA[{page}]]></loc>" for page in pages)),
    "commented": lambda pages: f"<!--\n{A}\n-->" + urlset(*(f"<!--{url(A)}-->{url(escape(page))}" for page in pages)),
    "index": lambda pages: index(*map(escape, pages)),
    "rss": lambda pages: rss(*(f"<guid>{A}</guid><link>{escape(page)}</link>" for page in pages)),
    "atom": lambda pages: atom(*(f'<entry><id>{A}</id><link href="{escape(page)}"/></entry>' for page in pages)),
    "text": lambda pages: "".join(f"{page}\r\n" for page in pages),
}


@pytest.mark.parametrize(
    ("name", "layers"), [(name, layers) for name in WRITERS for layers in (0, 1, 2) if layers or name != "text"]
)
@settings(max_examples=3)
@given(st.lists(PAGES, min_size=3, max_size=3))
def test_file_cut_at_any_byte_gives_its_first_entries(name, layers, pages):
    data = WRITERS[name](pages).encode()
    for _ in range(layers):
        data = gzip.compress(data, mtime=0)
    full = read(data)
    assert full.urls + [loc for loc, _ in full.children] == pages
    for size in range(len(data)):
        cut = read(data[:size])
        assert cut.entries == full.entries[: len(cut.entries)]
        assert cut.children == full.children[: len(cut.children)]
        assert not cut.whole
    assert len(cut.entries + cut.children) >= len(pages) - 1


@settings(max_examples=5)
@given(st.lists(PAGES, min_size=1, max_size=3))
def test_text_known_to_be_cut_gives_its_first_entries(pages):
    data = WRITERS["text"](pages)
    for size in range(1, len(data)):
        cut = read(data, max_bytes=size)
        assert (cut.urls, cut.whole) == (pages[: data[:size].count("\r")], False)


@settings(max_examples=10)
@given(st.sampled_from(sorted(WRITERS)), RANDOMS)
def test_big_file_cut_anywhere_gives_its_first_entries(name, random):
    pages = [f"{SITE}/{number}/{random.getrandbits(200):x}" for number in range(2000)]
    data = gzip.compress(WRITERS[name](pages).encode(), 1)
    with patch.object(unpack, "BLOCK", 30_000):
        cut = read(data[: random.randrange(len(data) // 2, len(data))])
    found = cut.urls + [loc for loc, _ in cut.children]
    assert len(found) > 800
    assert (found, cut.whole) == (pages[: len(found)], False)


TAGS = ["urlset", "sitemapindex", "url", "sitemap", "loc", "LOC", "lastmod", "image:image", "image:loc", "x:video"]
TAGS += ["price", "tag", "publication", "news", "rss", "item", "feed", "entry", "link", "guid", "piece", "html"]
SCRAPS = [
    *(f"<{slash}{tag}>" for tag in TAGS for slash in ("", "/")),
    *("<!--", "-->", "<![CDATA[", "]]>", "<?", "?>", "<!DOCTYPE a [", "<!ENTITY e 'x'>", "&e;", "&#0;", "&#xD800;"),
    *(" xmlns='%'", " xmlns:xml='x'", " xml:base='//['", " href='../x'", A, "http://[", "é", "\ufffe", *"<>&\"'\0\n"),
]
JUNK = st.one_of(strung(*SCRAPS).map(str.encode), st.binary(max_size=8))


def assert_sound(reading):
    for found in reading.urls + [loc for loc, _ in reading.children]:
        assert urls.normalize(found) == found
    assert reading.whole or reading.codes


@settings(max_examples=300)
@given(st.sampled_from(sorted(WRITERS)), st.lists(JUNK, min_size=1, max_size=4), RANDOMS)
def test_junk_anywhere_in_a_file_raises_nothing(name, scraps, random):
    data = WRITERS[name]([f"{SITE}/{number}" for number in range(3)]).encode()
    if random.random() < 0.1:
        data = gzip.compress(data)
    for scrap in scraps:
        at = random.randrange(len(data) + 1)
        data = data[:at] + scrap + data[at + random.choice([0, 0, 1, 9]) :]
    assert_sound(read(data))


@given(
    st.sampled_from([b"", b"\x1f\x8b\x08", b"x\x9c", b"\xff\xfe", b"\0\0\xfe\xff", b"<urlset>", b"http://"]),
    st.binary(),
    st.sampled_from([None, "utf-7", "hex", "idna", "punycode", "iso2022_jp_2", "gbk", "utf-16", "cp037", "\0"]),
)
def test_any_bytes_in_any_charset_raise_nothing(start, data, charset):
    assert_sound(read(start + data, charset=charset))


@given(
    strung(
        "User-agent: *\n", "Disallow:", "Crawl-delay:", "Request-rate:", "Sitemap:", A, "nan", *"/*$%[-1\n\0", most=20
    )
)
def test_any_robots_txt_can_be_asked(text):
    robots = Robots(text)
    assert robots.allows(A, "harvester") or "Disallow" in text
    assert robots.crawl_delay("harvester") >= 0
    assert all(
        urls.normalize(found) == found
        for found in named_sitemaps(robots.text, f"{SITE}/robots.txt", Cleaner(A, SITE, 99, Notes()).url, Notes())
    )


@settings(max_examples=300)
@given(strung("Tue", "03", "Mar", "2026", "10:00", "GMT", "+0100", "9" * 20, *" ,-:.TZ+", most=12))
def test_any_text_is_a_utc_date_or_none(text):
    found = dates.lastmod(text)
    assert found is None or datetime.fromisoformat(found).tzinfo is UTC


ODD = ["&", "&lt;", "&#38;", "]]>", "\r", "\x01", "\ufffe", "\uffff", "<b/>", "<!---->", "한"]
TEXTS = strung(*'a> \t\né\x7f\x85"', "&amp;", "amp;", "\r\n", most=4).map("x".__add__)


@settings(max_examples=100)
@given(st.lists(st.tuples(TEXTS, some(lastmod=TEXTS, changefreq=TEXTS, priority=TEXTS)), min_size=1), RANDOMS)
def test_plain_columns_equal_lxml(entries, random):
    piece = ""
    for loc, more in entries:
        names = [name for name in ("lastmod", "changefreq", "priority") if name in more]
        piece += url(loc, "".join(f"\r\n <{name}>{more[name]}</{name}>" for name in names))
    assert plain.columns(piece)
    at, notes = random.randrange(len(piece) + 1), Notes()
    root = markup.find_root("<urlset>", notes)
    for text in (piece, *(piece[:at] + odd + piece[at:] for odd in ODD), *(piece.replace("x", odd) for odd in ODD)):
        if quick := plain.columns(text):
            parsed = columns_of(sitemap.rows(repair.entries(text, root, sitemap.UrlsetReader.tags, notes), notes))
            assert Batch(quick).columns == Batch(parsed).columns
            assert plain.columns(text.replace("url>", "sitemap>"), "sitemap") == quick
    assert not notes.problems("")


VALUES = st.one_of(
    strung(*"a> \né'한", "&amp;", "&lt;", "&quot;", "&#039;", "&#8217;", "&amp;lt;", most=4).map("x".__add__),
    strung(*"a<>& ", "&amp;", "</url>", most=3).map("<![CDATA[x{}]]>".format),
)
HREFS = st.builds("{}{}".format, st.sampled_from([f"{SITE}/"] * 4 + ["x", "/"]), strung("a", "é", "&amp;", "&#39;"))
LINKS = st.builds('<xhtml:link rel="alternate" hreflang="{}" href="{}"/>'.format, st.sampled_from("ab"), HREFS)
PICTURES = st.builds(
    "<image:image> <image:loc>{}</image:loc>{}{}</image:image>".format,
    HREFS | HREFS.map("<![CDATA[{}]]>".format) | VALUES,
    *(st.just("") | VALUES.map(f"<image:{name}>{{}}</image:{name}>".format) for name in ("title", "caption")),
)
ELEMENTS = st.tuples(
    *(st.just("") | VALUES.map(f"<{name}>{{}}</{name}>".format) for name in plain.PROTOCOL_FIELDS[1:]),
    *(st.lists(kind, max_size=3).map("\n".join) for kind in (LINKS, PICTURES)),
).flatmap(st.permutations)
MISPLACED = [
    "<lastmod>\x01</lastmod>",
    "<priority>1</priority>",
    '<xhtml:link rel="alternate" hreflang="a" href="http://b.test/"/>',
    "<image:image><image:loc>http://b.test/</image:loc></image:image>",
]


def cleaned(columns, longest):
    notes = Notes()
    return Cleaner(A, SITE, longest, notes).batch(columns).columns, notes.problems("")


@settings(max_examples=100)
@given(
    st.lists(st.tuples(HREFS | VALUES, ELEMENTS), min_size=1, max_size=3),
    st.sampled_from([len(SITE) + 2, 8192]),
    RANDOMS,
)
@example([(A, MISPLACED[2:])], len("http://b.test"), Random(0))
def test_extended_columns_equal_lxml(entries, longest, random):
    piece = "".join(url(loc, "\r\n ".join(elements)) for loc, elements in entries)
    root = markup.find_root('<urlset xmlns:xhtml="xhtml" xmlns:image="image">', notes := Notes())
    assert extended.columns(piece, root.bindings, longest)
    assert bool(extended.columns(piece, {}, longest)) == ("<image:" not in piece and "<xhtml:" not in piece)
    odds = [*ODD, *MISPLACED, *' \t\n"<\x02', "&amp;", "&#32;", "&#9;", "</url>", "<url>", "<![CDATA[", "<![CDATA[]]>"]
    places = random.randrange(len(piece) + 1), random.choice([tag.start() for tag in re.finditer("<", piece)])
    spliced = (piece[:at] + odd + piece[at:] for odd in odds for at in places)
    in_values = (re.sub(r'(?<=[>"\[])x', odd, piece) for odd in odds)
    in_hrefs = (piece.replace('"/>', f'{odd}a"/>') for odd in odds)
    for text in (piece, *spliced, *in_values, *in_hrefs):
        if quick := extended.columns(text, root.bindings, longest):
            parsed = columns_of(sitemap.rows(repair.entries(text, root, sitemap.UrlsetReader.tags, notes), notes))
            assert [quick[name] for name in plain.PROTOCOL_FIELDS if any(quick[name])] == [
                parsed[name] for name in plain.PROTOCOL_FIELDS if any(parsed.get(name, ()))
            ]
            assert cleaned(quick, longest) == cleaned(parsed, longest)
    assert not notes.problems("")


@settings(max_examples=300)
@given(
    st.sampled_from([f"{SITE}/"] * 6 + [SITE, "HTTP://a/", "http://a:80/", "http://0x7f.1/", "http://u@a/", "/", ""]),
    st.lists(strung(*"aZ/.?&=:@~!$()*+,;%", "%2e", "%2E", "..", most=5), min_size=1, max_size=2),
    st.one_of(st.just(""), st.characters(max_codepoint=0xFF)),
)
def test_all_normal_equals_normalize(prefix, paths, last):
    own = [prefix + path for path in paths]
    own[-1] += last
    for texts in (own, [A, *own], [*own, "http://é.test/"], [*own, "http://b.test/é"]):
        assert urls.all_normal(texts) in (None, [urls.normalize(text, f"{SITE}/s.xml") for text in texts])


def test_all_normal_equals_normalize_for_every_character():
    texts = [form.format(chr(point)) for point in range(0x10000) for form in (SITE + "/{}", SITE + "/?a{}b")]
    passed = [text for text in texts if urls.all_normal([text])]
    assert len(passed) > 100_000
    assert urls.all_normal(passed) == list(map(urls.normalize, passed))
    assert list(map(str.strip, passed)) == passed  # as an image's loc is, on the plain path


@settings(max_examples=100)
@given(st.lists(DATES, min_size=1, max_size=3), RANDOMS)
def test_iso_lastmods_equal_lastmod(moments, random):
    forms = ["{}", "{}Z", "{}+00:00", "{}.999-05:30", "{}+0200", "{:.16}+14:00", "{:.16}Z", "{:.10}"]
    forms = random.sample([*forms, "{}.5Z"], random.choice([1, 1, 2, 3]))
    texts = [random.choice(forms).format(moment[:-1]) for moment in moments]
    slow = list(map(dates.lastmod, texts))
    assert dates.iso_lastmods(texts) == (slow if all(slow) else None)
    for at in range(len(texts[-1])):
        changed = [*texts[:-1], texts[-1][:at] + random.choice("0123469-\n ") + texts[-1][at + 1 :]]
        assert dates.iso_lastmods(changed) in (None, list(map(dates.lastmod, changed)))


@settings(max_examples=300)
@given(strung("<!--", "-->", "<![CDATA[", "]]>", *"<!-]>é", most=12))
def test_blanked_equals_a_plain_substitution(text):
    expected = re.sub(r"(?s)<!--.*?(-->|\Z)|<!\[CDATA\[.*?(\]\]>|\Z)", lambda found: " " * len(found[0]), text)
    assert markup.blanked(text) == expected


@settings(max_examples=300)
@given(strung("</url><url>", "</url>", "<url>", "<![CDATA[", "<![CDATA[", "]]>", "]]>", "<!--", "-->", *"]> ", most=20))
def test_boundary_found_in_the_tail_equals_that_found_in_the_whole(text):
    ends = [match.end() for match in sitemap.UrlsetReader.tags.boundary.finditer(markup.blanked(text))]
    for tail in (1, 8, 30):
        with patch.object(markup, "_TAIL", tail):
            assert markup._last_boundary(text, sitemap.UrlsetReader.tags) == max(ends, default=0)


@given(st.lists(strung("a", "bc", "d" * 40), min_size=1, max_size=3), st.integers(0, 12), st.integers(50, 400))
def test_held_blocks_equal_those_unpacked_anew(members, cut, most):
    packed = b"".join(gzip.compress(member.encode()) for member in members)
    body, held_notes, notes = io.BytesIO(packed[: len(packed) - cut]), Notes(), Notes()
    with patch.multiple(unpack, BLOCK=32, _MOST_HELD=96):
        size, held = unpack.checked(body, most, 1, held_notes)
        held, blocks = list(held), list(unpack.unpack(body, most, 1, notes))
    assert (size, held, held_notes.problems("")) == (sum(map(len, blocks)), blocks, notes.problems(""))
    assert {len(block) for block in blocks[:-1]} <= {32}
    assert not notes.whole or b"".join(blocks) == "".join(members).encode()


@settings(max_examples=12)
@given(st.lists(ENTRIES, min_size=1, max_size=4))
def test_batch_survives_packing(entries):
    assert list(Batch.unpack(Batch(columns_of(entries)).pack()).rows()) == entries


def test_file_of_several_full_blocks_is_read_in_order():
    pages = [f"{SITE}/{'x' * 90}/{number}" for number in range(3 * MOST)]
    assert read(gzip.compress(urlset(*map(url, pages)).encode(), 1)).urls == pages
