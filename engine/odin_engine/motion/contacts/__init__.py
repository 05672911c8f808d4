"""Keeping planted feet, hands and knees still and on the floor. `lock.py` shows the steps."""
