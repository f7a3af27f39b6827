"""`auto` and its parts."""

from .agent import Auto as Auto
