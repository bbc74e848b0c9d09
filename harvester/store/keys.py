"""Every key's name, and what it holds. Scripts declare keys by these constants' names."""

FORMAT = "harvester:format"  # public: the storage format
CHANGES = "harvester:changes"  # public: the stream of events
MISSED = "harvester:missed"  # removals that have left the stream, until every group has read them
STORE = "harvester:store"  # the URL of --store
STORE_NODES = "harvester:store:nodes"  # if that is a cluster: its nodes' addresses, under the URL without its password
SITES = "harvester:sites"  # every site, by name
LAST = "harvester:last"  # how each site's last run ended
NAMES = "harvester:names"  # every site's name in one string, which a search reads in pieces
PROBLEMS = "harvester:problems"  # sites, by the codes of their last sweep
ADDED = "harvester:added"  # added sites' own options
DEFAULTS = "harvester:defaults"  # the fleet's options
LABELS = "harvester:labels"
PRIORITIES = "harvester:priorities"
DUE, DUE_HIGH, DUE_LOW = "harvester:due", "harvester:due:high", "harvester:due:low"  # added sites' next runs
FAILURES = "harvester:pace"  # their failures in a row
PAUSED = "harvester:paused"  # sites that no request may go to
BLOCKED = "harvester:blocked"  # domains, likewise
ACTIVE = "harvester:active"  # runs under way, by when each next needs seeing to
BACKLOG = "harvester:backlog"  # the tasks that they have left, for those that have several
RELAYED = "harvester:relayed"  # each site's last sequence number in the stream
RECENT = "harvester:recent"  # on the sites' server: the sites that have a `sent`
REPLICAS = "harvester:replicas"  # on each server: how many replicas each of its primaries waits for
MIGRATING = "harvester:migrating"  # the lock of a migration under way
RESTORING = "harvester:restoring"  # a restore under way
HOLDERS = "harvester:holders"  # the sites that have stored URLs of another origin than their own
TOTALS = "harvester:totals"  # sums over all sites
COUNTERS = "harvester:counters"  # the metrics

QUEUE_NAME = "harvester"
QUEUE = f"rq:queue:{QUEUE_NAME}"
WORKERS = f"rq:workers:{QUEUE_NAME}"
ALL_QUEUES = "rq:queues"
SUSPENDED = "rq:suspended"
ALL_WORKERS = "rq:workers"

# There is one of these for each host, group, watcher, worker or state.
SLOTS = "harvester:slots:{}"  # of a host, a domain or an address; with ":line" added, who waits for them
SILENCES = "harvester:silences:{}"  # its timeouts in a row
GROUP = "harvester:group:{}"  # its place in the stream
GROUP_LOCK = "harvester:group:{}:lock"
GROUP_SENT = "harvester:group:{}:sent"  # the batches of one site that its replay has sent
GROUP_REFUSED = "harvester:group:{}:refused"  # by URL, the events that its receiver refused
GROUP_RESEND = "harvester:group:{}:resend"  # the sites that it is to be sent again, by when that was asked for
WATCHER = "harvester:watcher:{}"  # a command that waits for runs
WORKER = "rq:worker:{}"
STATE = "harvester:state:{}"  # its sites

NEW, COMPLETE, PARTIAL, FAILED, NO_SITEMAP = map(STATE.format, ("new", "complete", "partial", "failed", "no-sitemap"))


def site(name: str, part: str = "") -> str:
    """The braces are the cluster's hash tag. A site's name is a normal origin, which cannot hold one.

    urls                  public: the set of plain URLs
    files                 a record for each sitemap, with its snapshot
    batches               the entries, by digest
    reused                the digests of batches that more than one file may hold
    left                  batches that have left their files, but whose entries consumers still hold
    unjudged              batches of the snapshots whose lastmods have not yet been compared with the earlier ones
    expired               the pages that its feeds have dropped, which consumers still hold
    history, rebuilds     which URLs have had which events lately
    robots                each origin's last good robots.txt
    meta                  its home and sources, and what its last sweep left for visits
    visits                each file's next visit, and the next round of page checks
    dates                 for each file, what has been seen of how its dates move
    pages                 for --verify, each page's fingerprint and validator
    checks, queued_pages  the order of the pages that wait for a check, and their entries
    run, tasks, waiting   the run under way, every task that it has, and those that are not yet leased
    outbox, sent          events not yet relayed; with --store, those relayed lately
    runs, visited         the summaries of the last ten sweeps, and visits
    absent                during a restore, the URLs that its batches list but its events have removed
    """
    return f"harvester:{{{name}}}:{part}"
