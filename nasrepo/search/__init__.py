"""Searches: strategies that propose, oracles that evaluate, and the loop that joins them."""
