"""Strategies, oracles and the loop that joins them. Internal: programs import `nasrepo`."""
