"""The default predictor, `auto`, and the models that it combines."""
