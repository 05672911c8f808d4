"""Rotations, neighbours and sampling, with no knowledge of bodies."""
