"""Gaussian splats as a rig has turned them. No torch here, so that an export starts at once."""
