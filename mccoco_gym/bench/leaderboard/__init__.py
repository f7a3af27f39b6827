"""Playing and ranking the suite."""
