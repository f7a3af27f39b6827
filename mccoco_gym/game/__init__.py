"""The game: problems, domains, families of functions, and the rounds of an episode."""
