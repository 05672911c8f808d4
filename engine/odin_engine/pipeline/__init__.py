"""Registration from end to end, with users' own models and binding: single scans, batches and sequences."""
