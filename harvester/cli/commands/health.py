from harvester.cli.terminal import say
from harvester.core.health import trouble


def health() -> int:
    """Check that a long-running process is working.

    Give the same HARVESTER_HEALTH_FILE to this command and to the worker, the scheduler or the consumer that runs
    with --follow. It exits with 1 if that process has done no work for 30 seconds.

    \b
    Example:
      HARVESTER_HEALTH_FILE=/tmp/worker.health harvester health
    """
    if why := trouble():
        say(f"harvester: {why}")
    return int(bool(why))
