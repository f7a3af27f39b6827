"""A results folder, and what its rows depend on."""
