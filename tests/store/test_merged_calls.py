"""A busy worker's like calls share one run of their script."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harvester.core.errors import LeaseLostError
from harvester.core.settings import Options
from harvester.crawl.records import ROBOTS, Plan, Task
from harvester.crawl.roots import parse_root
from harvester.store import keys
from harvester.store.connect import Store
from harvester.store.runs.lease import Commit, Lease
from harvester.store.runs.run import Run
from tests.rig.servers import Redis


def test_each_merged_call_has_its_own_site_reply_and_error():
    with Redis() as server, ThreadPoolExecutor(12) as threads:
        store = Store.connect(server.url)
        store.queue.multiplex()
        leases = [Lease(Run(store, f"http://site-{number}.test", "run")) for number in range(12)]
        for lease in leases:
            lease.run.open(Plan(parse_root(lease.run.site), Options()))
            lease.take(ROBOTS)
            lease.renew()  # which loads the script
        leases[5].token = "another's"

        def commit(lease):
            lease.commit(Commit(tasks=[Task(f"{lease.run.site}/a.xml")]), takes_next=True)
            return lease.task

        server.client.config_resetstat()
        server.client.client_pause(500)  # so that the calls wait together
        outcomes = [threads.submit(commit, lease) for lease in leases]
        with pytest.raises(LeaseLostError):
            outcomes.pop(5).result()
        refused = leases.pop(5)

        assert [outcome.result() for outcome in outcomes] == [f"{lease.run.site}/a.xml" for lease in leases]
        assert server.client.hkeys(keys.site(refused.run.site, "tasks")) == [ROBOTS]
        assert server.client.info("commandstats")["cmdstat_evalsha"]["calls"] < 12
        store.close()
