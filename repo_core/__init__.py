"""Graphs, identity, search spaces and storage. Internal: programs import `nasrepo`."""
