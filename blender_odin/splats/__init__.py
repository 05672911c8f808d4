"""Rigged Gaussian splats: how they turn with their bones, and how they are drawn."""
