"""What an animator does with a rig: controls, poses, shapes and motion."""
