"""Motion files and retargeting. Reading and writing need no torch, which takes seconds to load."""
