"""From a scan of any size and unit to candidates: even samples of what may be one person."""
