"""A news site's pages, for the benchmark of page checks.

Real pages of 40 to 80 kB have a median of about 620 elements for each 60 kB, and about 10 kB of text. So do these.
"""

import json
import random

SIZE = 60_000

_VOCABULARY = (
    "the of and to in that for with on as council harbour winter budget railway school report river market village "
    "plan vote season bridge museum water energy farmers local national early public expected announced reopened "
    "delayed measured agreed residents officials café after before during between against across while because"
)
_WORDS = _VOCABULARY.split()
_ICON = '<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d="M4 12h16M14 6l6 6-6 6"/></svg>'


def page(number: int, edition: int = 0) -> bytes:
    """The page of that number, of `SIZE` bytes. Each edition differs from the others in one sentence of its article."""
    chance = random.Random(number)
    title = _phrase(chance, 8)
    about = {"@context": "https://schema.org", "@type": "NewsArticle", "headline": title, "identifier": number}
    before = f"""<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <title>{title} | The Harbour Post</title>
  <meta name="description" content="{_phrase(chance, 20)}">
  <meta name="csrf-token" content="{chance.getrandbits(128):032x}">
  <meta property="og:type" content="article">
  <meta property="og:title" content="{title}">
  <link rel="canonical" href="/news/{number}">
  <script type="application/ld+json">{json.dumps(about)}</script>
{_ASSETS}
</head>
<body class="single single-post postid-{number}">
{_HEADER}
<div class="site-content has-sidebar">
  <article id="post-{number}" class="post type-post">
    <header class="entry-header">
      <h1 class="entry-title">{title}</h1>
      <p class="byline">By <a href="/authors/{number % 40}">{_phrase(chance, 2)}</a>,
        <time>{chance.randrange(2, 60)} minutes ago</time> &middot; {chance.randrange(2, 9000)} views</p>
    </header>
    <div class="entry-content">
{"".join(_section(chance) for _ in range(5))}
      <p>The figures in this report are those of survey {edition + 1}.</p>
    </div>
  </article>
  <section class="related-posts"><h2>Related stories</h2>{"".join(_teaser(chance) for _ in range(6))}</section>
  <div class="column"><h2>Most read</h2>{"".join(_teaser(chance) for _ in range(8))}</div>
</div>
{_FOOTER}
<script>window.__STATE__ = [""".encode()
    after = b"];</script>\n</body>\n</html>\n"
    room = SIZE - len(before) - len(after)
    record = b'{"id":%d,"slot":"story","seen":false},' % number
    return before + (record * (room // len(record))).ljust(room) + after


def _phrase(chance: random.Random, words: int) -> str:
    return " ".join(chance.choices(_WORDS, k=words)).capitalize()


def _link(chance: random.Random, words: int) -> str:
    return f'<a href="/news/{chance.randrange(1_000_000)}">{_phrase(chance, words)}</a>'


def _section(chance: random.Random) -> str:
    paragraphs = "".join(
        f"      <p>{_phrase(chance, 18)}. {_link(chance, 3)} isn&#8217;t <em>{chance.choice(_WORDS)}</em>. "
        f"{_phrase(chance, 22)}.</p>\n"
        for _ in range(4)
    )
    return f"""      <h2 id="part-{chance.randrange(1_000_000)}">{_phrase(chance, 4)}</h2>
{paragraphs}      <figure class="wide">{_image(chance)}<figcaption>{_phrase(chance, 9)}</figcaption></figure>
"""


def _image(chance: random.Random) -> str:
    path = f"/media/{chance.getrandbits(64):016x}"
    return f'<img src="{path}.jpg" srcset="{path}-640.jpg 640w, {path}-1280.jpg 1280w" loading="lazy" alt="">'


def _teaser(chance: random.Random) -> str:
    return f"""
    <div class="card card--small">
      <div class="card__media">{_image(chance)}</div>
      <div class="card__body">
        <h3 class="card__title">{_link(chance, 7)}</h3>
        <p class="card__summary">{_phrase(chance, 12)}.</p>
        <span class="card__time">{chance.randrange(2, 24)} hours ago</span>
      </div>
    </div>"""


def _menu(chance: random.Random, columns: int, links: int) -> str:
    def column() -> str:
        items = "".join(f'\n      <li class="menu-item menu-item-page">{_link(chance, 2)}</li>' for _ in range(links))
        return f'\n    <div class="group"><span>{_phrase(chance, 1)}</span>{_ICON}<ul>{items}</ul></div>'

    return "".join(column() for _ in range(columns))


_SITE = random.Random(-1)
_STYLE = "".join(f".c{n}>a:hover{{margin:{n}px auto;color:#{_SITE.getrandbits(24):06x}}}" for n in range(150))
_CODE = "".join(f"function f{n}(a,b){{for(var i=0;i<a.length;i++)b.push(a[i]+{n});return b}}" for n in range(120))
_ASSETS = (
    "".join(
        f'  <link rel="stylesheet" href="/assets/{name}.css">\n  <script defer src="/assets/{name}.js"></script>\n'
        for name in (f"{_SITE.getrandbits(48):012x}" for _ in range(8))
    )
    + f"  <style>{_STYLE}</style>\n  <script>{_CODE}</script>"
)
_HEADER = f"""<header class="site-header">
  <a class="logo" href="/">The Harbour Post</a>
  <nav aria-label="Sections">{_menu(_SITE, 8, 9)}</nav>
  <form role="search" action="/search"><input type="search" name="q"><button>Search{_ICON}</button></form>
</header>"""
_FOOTER = f"""<footer class="site-footer">{_menu(_SITE, 6, 8)}<p>&copy; The Harbour Post</p></footer>
<div class="cookie-banner"><p>{_phrase(_SITE, 40)}.</p><button>Accept</button><button>Refuse</button></div>"""
