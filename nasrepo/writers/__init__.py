"""Writing rows, architectures and dataset cards to users' files."""
