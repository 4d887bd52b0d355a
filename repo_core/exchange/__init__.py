"""Results on their way from one repository to another.

A source (`stored`, `bundles`) gives the tables of `cargo`. A pull compares their headers with its
own (`planning`), gathers the rows that it lacks (`gathering`), recomputes their keys (`receiving`)
and stores them in one transaction (`pulling`).
"""
