"""Training the ordered diffusion network and the pose prior."""
