"""GIAug's predictors, which learn from one-hot encodings of relabelled graphs."""
