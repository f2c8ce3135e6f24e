"""The rate of each region of an image, from its own counts."""
