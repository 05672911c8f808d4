"""From a scan to a posed body: ordered diffusion, then the fit."""
