"""Child processes, and the client of the engine's worker. It imports neither `gpu/` nor `background/`."""
