"""Fitting the body to ordered points and to a surface."""
