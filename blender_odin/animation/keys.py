"""Single keys, when Auto Keying is on."""

from collections.abc import Iterable

from bpy.types import Context, Object

from .actions import find_curve, rotation_channel
from .clips import settle_switches


def is_auto_keying(context: Context) -> bool:
    return context.scene.tool_settings.use_keyframe_insert_auto


def auto_key(context: Context, rig: Object, names: Iterable[str]) -> None:
    for name in names if is_auto_keying(context) else ():
        posed = rig.pose.bones[name]
        posed.keyframe_insert(rotation_channel(posed), group=name)
        if not (posed.bone.use_connect or all(posed.lock_location)):
            posed.keyframe_insert("location", group=name)


def key_switch(context: Context, rig: Object, switch: str, value: float) -> None:
    """Change a switch at this frame, and leave the frames before it as they were."""
    path, frame = f'["{switch}"]', context.scene.frame_current
    if not find_curve(rig, path):
        rig.keyframe_insert(path, frame=frame - 1)
    rig[switch] = value
    rig.keyframe_insert(path)
    for key in find_curve(rig, path).keyframe_points:
        if key.co.x in (frame - 1, frame):
            key.interpolation = "CONSTANT"
    settle_switches(rig)
