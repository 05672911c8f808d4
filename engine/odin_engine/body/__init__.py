"""The parametric body, in SMPL's formulation."""
