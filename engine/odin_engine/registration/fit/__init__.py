"""From hypotheses to fitted bodies: the schedule, scoring and confidence, fingers and surface detail."""
