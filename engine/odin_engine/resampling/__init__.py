"""Denoising, upsampling and thinning of point clouds by learnable heat diffusion."""
