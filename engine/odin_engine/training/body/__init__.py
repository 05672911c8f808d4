"""Deriving the built-in body from MakeHuman, through the anny package."""
