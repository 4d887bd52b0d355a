"""From a spelling to a trained network. A training worker needs only this and the spaces."""
