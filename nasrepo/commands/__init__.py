"""One module a command: parse options, call `nasrepo`, print."""
