"""The scan's colours, baked onto the body's UVs."""
