"""Plots. Internal: programs import `nasrepo`."""
