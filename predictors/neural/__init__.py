"""The models that need torch."""
