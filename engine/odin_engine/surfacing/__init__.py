"""A mesh through a cloud or splats of a person, which binding then completes as it does any other."""
