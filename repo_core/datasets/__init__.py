"""Datasets: named, frozen copies of labels, with their splits and augmented encodings."""
