"""Reading scans from the scene, and adding to it."""
