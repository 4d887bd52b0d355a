"""Moving results from one repository to another: pulls, bundles, exports and verification.

A source (`repository_source` or `bundles`) gives the tables that `cargo` defines. A pull
(`pulling`) compares their headers with its own (`needs`), reads the rows that it lacks
(`gathering`), recomputes their keys (`receiving`) and stores them in one transaction (`storing`).
"""
