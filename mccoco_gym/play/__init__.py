"""Agents and adversaries: their bases and registries, the runner, and the conformance checks."""
