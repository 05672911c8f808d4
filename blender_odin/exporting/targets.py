"""What each engine's importer expects of a file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    label: str
    description: str
    suffix: str
    naming: str
    z_up_centimetres: bool = False
    """In FBX. Otherwise, and always in glTF, a file is Y up and in metres."""
    levels_in_one_file: bool = False


TARGETS = {
    "GLTF": Target("Plain glTF", "Bones named as in Blender, Y up, in metres", ".glb", "SMPL"),
    "UNITY": Target(
        "Unity", "FBX with Mixamo's bone names, Y up, in metres", ".fbx", "MIXAMO", levels_in_one_file=True
    ),
    "UNREAL": Target(
        "Unreal",
        "FBX with the mannequin's bone names, Z up, in centimetres",
        ".fbx",
        "UNREAL",
        z_up_centimetres=True,
    ),
    "GODOT": Target("Godot", "glTF with Mixamo's bone names, Y up, in metres", ".glb", "MIXAMO"),
}


@dataclass(frozen=True)
class ExportOptions:
    target: Target
    naming: str
    clips: str
    """ALL, PLAYING or NONE."""
    in_place: bool
    volume_bones: bool
    corrections: bool
