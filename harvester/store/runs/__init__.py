"""Runs under way: their tasks and leases, their jobs, and the hosts and workers that they share."""
