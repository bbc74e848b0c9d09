import os
import sys
from collections import Counter
from contextlib import ExitStack
from tempfile import TemporaryDirectory

from harvester.admin.consume import Consumer, Selection
from harvester.cli import demo_web
from harvester.cli.commands.harvest import follow
from harvester.cli.location import open_store
from harvester.cli.report import Report
from harvester.cli.terminal import json_line
from harvester.core.model import Op
from harvester.core.settings import Location, Options, WorkerOptions
from harvester.crawl.records import Plan
from harvester.crawl.roots import parse_root
from harvester.store.connect import Store
from harvester.store.sites import contents
from workers.supervisor import Supervisor


def demo() -> None:
    """Try Harvester on made-up sites, with no network.

    The sites are served on this machine, and the store is deleted afterwards.

    \b
    Example:
      harvester demo
    """
    report = Report(sys.stdout)
    os.environ["no_proxy"] = ",".join(filter(None, [os.environ.get("no_proxy"), "127.0.0.1"]))
    with ExitStack() as stack:
        store = stack.enter_context(open_store(Location(data_dir=stack.enter_context(TemporaryDirectory()))))
        supervisor = stack.enter_context(Supervisor(store.url, 2, WorkerOptions.slots))
        supervisor.tend()  # before the web's threads exist
        web = {stack.enter_context(demo_web.serving(site)): site for site in demo_web.sites()}
        plans = [Plan(parse_root(root), Options(per_host=8)) for root in web]  # the sites share one host

        report.line("Four made-up sites, harvested by two RQ workers into Redis:", "bold")
        for root, site in web.items():
            report.line(f"  {root}  {site.about}")
        report.line()
        report.summaries(list(follow(store, supervisor, plans)))

        shop = next(iter(web))
        sitemap, batch = next(contents.entries(store, shop))
        report.line()
        report.line(f"The shop's URLs are in the Redis set harvester:{{{shop}}}:urls. One entry:", "bold")
        report.line(json_line(next(batch.rows(site=shop, sitemap=sitemap))).decode().rstrip())

        demo_web.restock(web[shop])
        report.line()
        report.line("The shop changes a few pages, and is harvested again:", "bold")
        report.summaries(list(follow(store, supervisor, plans[:1])))
        _show_rebuild(store, supervisor, report)
    report.line()
    report.line("Now try a real site: harvester harvest example.com -o urls.txt")


def _show_rebuild(store: Store, supervisor: Supervisor, report: Report) -> None:
    report.line()
    report.line(f"A manual of {demo_web.MANUAL_PAGES} pages is rebuilt. All dates move, and 2 pages differ:", "bold")
    for name, verify in (("Without --verify", False), ("With --verify", True)):
        manual = demo_web.manual()
        with demo_web.serving(manual) as root:
            plans = [Plan(parse_root(root), Options(verify=verify))]
            list(follow(store, supervisor, plans))
            demo_web.rebuild(manual)
            (summary,) = follow(store, supervisor, plans)
        consumer = Consumer(store, f"verify-{verify}", Selection(frozenset([Op.CHANGED]), frozenset([root])))
        evidence = Counter(event["evidence"] for events in consumer.deliveries() for event in events)
        events = ", ".join(f"{count} `changed` events with the evidence `{kind}`" for kind, count in evidence.items())
        report.line(f"  {name}: {events}; {summary.checked} pages checked.")
