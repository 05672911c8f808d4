"""Characters for game engines, through Blender's own exporters."""
