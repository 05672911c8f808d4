"""Fitting a body to points: damped Gauss-Newton (solver.py) on a list of terms (terms.py, stage.py).

Lengths are in the working frame, where a person is about 1.7 high, so `_m` is metres of such a person.
"""
