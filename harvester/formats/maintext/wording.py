"""Phrases that show what a short line of text is: a price, a counter, a time, or the heading over teasers."""

import re

LONGEST_LABEL = 50
LONGEST_PRICE_TAG = 16
_LONGEST_HEADING = 60
_LONGEST_LINE = 120  # a longer line is prose, in which "ten years ago" is the author's

_SIGNS = "$£€¥₹₽₩₺₴₪₫฿円元"
_CODES = "USD|EUR|GBP|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|INR|JPY|Rs|kr|zł|Kč|Ft|lei"
# Every choice begins with a literal, which lets a search skip ahead to the letters that could begin one.
_CURRENCIES = [
    *map(re.escape, _SIGNS),
    "&(?:euro|pound|yen|#0?36|#163|#8364);",
    *(f"{code}(?<![A-Za-z]{code})(?![A-Za-z])" for code in _CODES.split("|")),
]
_CURRENCY = f"(?:{'|'.join(_CURRENCIES)})"
_ANY_CURRENCY = re.compile(_CURRENCY)
_SPACE = r"(?:\s|&nbsp;){0,3}"
_PRICE = re.compile(rf"{_CURRENCY}\.?{_SPACE}\d|\d(?:[,.]-)?{_SPACE}{_CURRENCY}")

_TEASER_HEADING = re.compile(
    r"related|similar|recommended|trending|popular|most (?:read|viewed|popular|shared|commented)|top stories"
    r"|(?:latest|recent|more|other) (?:news|posts|articles|stories|from|like|products)|more (?:on|in)\b|up next"
    r"|read (?:more|next|also)|(?:you|customers|people)\b.*\b(?:also|like|interested)|recently viewed|best ?sellers"
    r"|frequently bought|don.t miss|editor.{1,2} picks|meistgelesen|ähnliche|mehr zum thema|das könnte|les plus lus"
    r"|à lire aussi|vous aimerez|lo más|te puede|i più letti|leggi anche|mais lidas|leia também|meest gelezen"
    r"|lees ook|читайте также|関連|相关|you (?:may|might) have missed|in case you missed|specials$|kunden\b.*\bauch",
    re.I,
)
_INLINE_TEASER = re.compile(
    r"(?:read (?:also|more|next)|also read|related|(?:à )?lire aussi|lesen sie auch|leggi anche|le[ei]a? tamb\w+) ?:",
    re.I,
)

_NUMBER = rf"(?<![{_SIGNS}.,])\d[\d.,]*+(?:[km]\b)?\+?"  # never the end of a price
_UNIT = r"(?:s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?|mo|months?|y|yrs?|years?)"
_FOREIGN_UNIT = r"(?:se[ckg]|min|stund|heure|hora|tag|jour|d[ií]a|woche|sema|monat|mois|mes)\w*+"
_COUNTED = (
    r"(?:views|reads|hits|visits|visitors|comments|replies|responses|likes|shares|votes|reviews|ratings|followers"
    r"|sold(?! out)|people (?:are )?(?:view|look|watch|read)(?:ing|ed)|aufrufe|kommentare|vues|commentaires|visitas"
    r"|comentarios|commenti|reacties|zugriffe|personnes regardent|personas (?:están )?viendo|personen sehen)"
)
_COUNTED_ONE = r"(?:view|comment|reply|response|like|share|vote|review|rating)"
_DATE_WORD = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}|at|[ap]\.?m"
_DATE_PART = rf"[ ,./:+-]*+(?:\d++(?:st|nd|rd|th|t|z)?|(?:{_DATE_WORD}|utc|gmt|[cemp]e?[sde]t)\b)"
_HAS_YEAR_OR_TIME = r"(?=.{0,30}(?:\d{4}|\d:\d\d))"
_TRANSIENTS = [
    rf"(?:about |over |less than )?(?:(?:\d++|an?|one|a few) ?{_UNIT},? ){{1,3}}ago|just now|moments ago",
    rf"(?:vor|il y a|hace) (?:\d++|eine[mr]|un[ae]?) {_FOREIGN_UNIT}",
    rf"{_NUMBER} ?{_COUNTED_ONE}(?=\(s\))",
    rf"(?:{_NUMBER}|no) ?(?:customer )?{_COUNTED}|(?:1|one) (?:customer )?{_COUNTED_ONE}",
    rf"(?:{_COUNTED}|viewed) ?[:(] ?{_NUMBER}|(?:viewed|read) {_NUMBER} times",
    rf"(?:order (?:with)?in(?: the next)?|(?:sale|offer|deal) ends in):? (?:\d++ ?{_UNIT}\b,? ?(?:and )?){{1,4}}",
    rf"(?:updated?|modified|generated|built|rendered|last edited)(?: on)?:?{_HAS_YEAR_OR_TIME}(?:{_DATE_PART})++",
    r"(?:generated|rendered) in [\d.]++ ?(?:ms|s|seconds)|(?:build|revision):? #?(?=[a-f]*+\d)[\da-f]{4,40}",
]
_TRANSIENT = re.compile(rf"\b(?:{'|'.join(_TRANSIENTS)})\b", re.I)
_TALLY = re.compile(r"\s*+\(\d{1,3}\)\s*+")
_TRANSIENT_CLUE = re.compile(r"\d|ago\b|now\b|No |One |eine[mr] |(?:il y a|hace) un")  # spares the slow pattern


def is_tally(text: str) -> bool:
    """Whether the text is a number in brackets, and too short for a year."""
    return _TALLY.fullmatch(text) is not None


def count_prices(text: str) -> int:
    return len(_PRICE.findall(text)) if has_currency(text) else 0


def has_currency(text: str) -> bool:
    return _ANY_CURRENCY.search(text) is not None


def is_price(line: str) -> bool:
    return len(line) <= _LONGEST_LINE and has_currency(line) and _PRICE.search(line) is not None


def is_price_tag(line: str) -> bool:
    """Whether the line is a price and little else, unlike "Free delivery over $50"."""
    return len(line) <= LONGEST_PRICE_TAG and is_price(line)


def is_teaser_heading(text: str) -> bool:
    return len(text) <= _LONGEST_HEADING and _TEASER_HEADING.match(text) is not None


def without_transients(line: str) -> str:
    """The line without what changes by itself: relative times, counters and the stamp of a build.

    Nothing is left of a teaser such as "Read also: ...".
    """
    if len(line) <= 2 * _LONGEST_LINE and _INLINE_TEASER.match(line):
        return ""
    if len(line) > _LONGEST_LINE or not _TRANSIENT_CLUE.search(line):
        return line
    return " ".join(_TRANSIENT.sub("", line).split())
