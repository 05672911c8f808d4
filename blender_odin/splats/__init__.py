"""Rigged Gaussian splats: how they turn with their bones, how they are drawn, and how they now stand."""
