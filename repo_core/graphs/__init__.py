"""Work on architectures' graphs: canonical keys, augmentation, sampling and conversion."""
