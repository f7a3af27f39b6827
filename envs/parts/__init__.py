"""What adversaries are built from."""
