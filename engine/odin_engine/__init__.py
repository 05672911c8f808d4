"""Register, resample and rig scans of people."""
