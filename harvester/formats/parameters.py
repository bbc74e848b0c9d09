"""Takes query parameters out of normal URLs, for --strip-param."""

import fnmatch
import re
from functools import lru_cache
from urllib.parse import unquote

from harvester.formats.batch import Batch


def stripped(url: str, names: tuple[str, ...]) -> str:
    """Without the parameters that have one of these names, in which `*` stands for any text. The rest is as it was."""
    if not names or "?" not in url:
        return url
    page, hash_mark, route = url.partition("#")
    path, _, query = page.partition("?")
    parameters, unwanted = query.split("&"), _pattern(names)
    kept = [one for one in parameters if not unwanted.match(unquote(one.partition("=")[0]))]
    if len(kept) == len(parameters):
        return url
    query = "&".join(filter(None, kept))
    return (f"{path}?{query}" if query else path) + hash_mark + route


def stripped_batch(batch: Batch, names: tuple[str, ...]) -> Batch:
    """Alternates are stripped too, so that they name pages as those are stored."""
    alternates = [
        links and {language: stripped(url, names) for language, url in links.items()}
        for links in batch.columns.get("alternates", ())
    ]
    return batch.plus(url=[stripped(url, names) for url in batch.urls], alternates=alternates)


@lru_cache(maxsize=256)
def _pattern(names: tuple[str, ...]) -> re.Pattern[str]:
    """A bracket is part of many a name, such as `filter[colour]`, so it is no wildcard."""
    return re.compile("|".join(fnmatch.translate(unquote(name).replace("[", "[[]")) for name in names))
