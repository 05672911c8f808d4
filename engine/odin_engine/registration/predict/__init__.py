"""Ordered diffusion: from a candidate to hypotheses of where the body lies, and a target to fit it to."""
