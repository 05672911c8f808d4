"""The client of the engine's worker process."""
