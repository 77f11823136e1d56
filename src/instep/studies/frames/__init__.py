"""The study of interaction frames, in our reconstruction of the linkage scenario."""
