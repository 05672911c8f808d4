"""The armature and the skinned meshes that a registration becomes."""
