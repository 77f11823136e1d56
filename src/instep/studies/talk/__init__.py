"""The study of hunters that talk."""
