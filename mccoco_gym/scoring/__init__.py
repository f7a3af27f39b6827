"""Scores: the running tally, the result of a run, and the scoreboard of live play."""
