"""The papers' tables and figures, rebuilt and judged."""
