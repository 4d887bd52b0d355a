"""Readers that turn users' files into checked records. Internal: programs import `nasrepo`."""
