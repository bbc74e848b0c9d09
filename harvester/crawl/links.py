"""The last resort of discovery: a web page's links to sitemaps, and to feeds."""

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
    """The record has its links. A home page that fails is one without links, unless a bot check hides it."""
    url, record = step.task.key, Record(step.run, Outcome.FAILED)
    problem = Problem(url, Code.WEB_PAGE, "the home page, not a sitemap")
    try:
        response, _ = request(step, url, most=answers.START)
        with response.body:
            if error := answers.bot_check(response):
                raise error
            record = with_links(record, step, response)
    except FetchError as error:
        retry_later(step, error)
        if error.code is Code.BOT_CHECK:
            problem = Problem(url, error.code, str(error))
    return record.but(problems=[problem])


def with_links(record: Record, step: Step, response: Response) -> Record:
    """They are guesses: many a theme has the link whether or not there is a sitemap."""
    found = page.links(answers.start_of(response), response.url)
    cleaner = scope.cleaner(found.base, step.site.name, step.home, step.options, Notes())
    sitemaps = [Child(url, guess=True) for url in map(cleaner.url, found.sitemaps) if url]
    return record.but(children=sitemaps, feeds=list(filter(None, map(cleaner.url, found.feeds))))
