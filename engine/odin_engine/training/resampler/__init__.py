"""Shapes, damage and the loss that train the resampler."""
