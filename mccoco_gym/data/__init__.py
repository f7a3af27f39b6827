"""Users' files: tables with their numbers and dates, and traces."""
