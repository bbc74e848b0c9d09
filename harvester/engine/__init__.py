"""Runs a site's sweeps and visits on the fleet. docs/architecture.md follows one of each through these modules."""
