from harvester.cli.terminal import say
from harvester.core.health import trouble


def health() -> int:
    """Exit with 1 unless the worker, scheduler or follower that has the same HARVESTER_HEALTH_FILE is working.

    \b
    Example:
      HARVESTER_HEALTH_FILE=/tmp/worker.health harvester health
    """
    if why := trouble():
        say(f"harvester: {why}")
    return int(bool(why))
