"""Agents outside a run: loading saved ones, from every released format."""
