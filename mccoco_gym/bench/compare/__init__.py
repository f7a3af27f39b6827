"""Several agents on one environment, in memory."""
