"""Writing results: staging, merging, corrections, retractions and searches' steps."""
