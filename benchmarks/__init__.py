"""Harvester beside its peers on a synthetic web, whole process against whole process. Linux only."""


class BenchmarkError(Exception):
    """A run could not be made, or its result was wrong, so its time means nothing."""
