"""The last resort of discovery: a web page's `<link rel="sitemap">`."""

from harvester.core.model import Child, Code, Problem
from harvester.crawl import answers, scope
from harvester.crawl.download import retry_later
from harvester.crawl.driver import Step
from harvester.crawl.records import Outcome, Record
from harvester.crawl.request import request
from harvester.formats import page
from harvester.formats.notes import Notes
from harvester.web.fetch import FetchError, Response


def read_home_page(step: Step) -> Record:
    """Its links are the record's children. A home page that fails is one without links, unless a bot check hides it."""
    url, children = step.task.key, []
    problem = Problem(url, Code.WEB_PAGE, "the home page, not a sitemap")
    try:
        response, _ = request(step, url, most=answers.START)
        with response.body:
            if error := answers.bot_check(response):
                raise error
            children = linked(step, response)
    except FetchError as error:
        retry_later(step, error)
        if error.code is Code.BOT_CHECK:
            problem = Problem(url, error.code, str(error))
    return Record(step.run, Outcome.FAILED, [problem], children=children)


def linked(step: Step, response: Response) -> list[Child]:
    """They are guesses: many a theme has the link whether or not there is a sitemap."""
    base, texts = page.sitemap_links(answers.start_of(response), response.url)
    cleaner = scope.cleaner(base, step.site.name, step.home, step.options, Notes())
    return [Child(url, guess=True) for url in map(cleaner.url, texts) if url]
