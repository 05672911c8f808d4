"""The custom properties that tie a game character's levels of detail together."""

FINEST = "odin_finest"
"""On a lower level: the object that it stands in for."""
LEVEL = "odin_level"
"""On a lower level: its number, from 1."""
