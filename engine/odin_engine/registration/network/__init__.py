"""The network of ordered diffusion. Turning its input turns its output, and changes nothing else."""
