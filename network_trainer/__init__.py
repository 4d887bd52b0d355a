"""Spellings as torch modules; tasks, recipes and supernets. Internal: programs import `nasrepo`."""
