"""Reading stored results: selections, labels, leaderboards and look-ups."""
