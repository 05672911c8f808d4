"""The user's own files: SMPL, SMPL-H and SMPL-X bodies, meshes for retopology, and VPoser."""
