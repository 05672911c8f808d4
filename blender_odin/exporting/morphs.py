"""Shape keys as morph targets. An engine has no drivers, so each clip holds the values that they gave."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ..animation.actions import HAS_SLOTS, write_curve
from ..arrays import Array, Arrays, read, write
from ..baking.rest_mesh import correction_keys, own_keys
from ..rig.correctives import is_correction, is_driven
from ..rig.skin import Skin
from ..scene.drafts import draft, draft_object
from ..scene.meshes import key_blocks, new_mesh
from .targets import ExportOptions

_NEGLIGIBLE = 1e-4


def morph_keys(source: Object, options: ExportOptions) -> list[Any]:
    """Those that a file may need."""
    if source.type != "MESH":
        return []
    odins = [key for key in correction_keys(source) if not key.mute]
    wanted = {True: options.corrections, False: options.volume_bones}
    return own_keys(source) + [key for key in odins if wanted[is_driven(key.name)]]


def resting_value(key: Any) -> float:
    return 0.0 if key.mute or is_driven(key.name) else key.value


def stand_in(keys: list[Any], rig: Object, player: Object) -> Object:
    """One vertex whose keys move as these would if the rig moved as the player, with no mesh to deform."""
    target: Any = draft_object("Keys", draft(new_mesh("Keys", np.zeros((1, 3)))))
    target.shape_key_add(name=keys[0].id_data.reference_key.name)
    for key in keys:
        copy = target.shape_key_add(name=key.name)
        copy.slider_min, copy.slider_max = -10, key.slider_max
        copy.slider_min, copy.value = key.slider_min, key.value
    if not (played := keys[0].id_data.animation_data):
        return target
    animation = target.data.shape_keys.animation_data_create()
    if player == rig and played.action:
        animation.action = played.action
        if HAS_SLOTS:
            animation.action_slot = played.action_slot
    paths = {key.path_from_id("value") for key in keys}
    in_place_of = {rig: player, played.id_data: animation.id_data}
    for curve in (curve for curve in played.drivers if curve.data_path in paths):
        for variable in animation.drivers.from_existing(src_driver=curve).driver.variables:
            for each in (each for each in variable.targets if each.id in in_place_of):
                each.id = in_place_of[each.id]
    return target


def moving(keys: list[Any], clips: list[Array]) -> Array:
    """Which of the keys leave their resting value in some clip. Each is (frames, keys)."""
    resting = np.array([resting_value(key) for key in keys])
    moves = (np.abs(np.vstack([resting, *clips]) - resting) > _NEGLIGIBLE).any(axis=0)
    return moves & ~np.array([key.mute for key in keys], bool)


def key_morphs(target: Any, name: str, start: int, values: Arrays) -> None:
    """Add a clip as an NLA track, which the exporters join to the armature's of the same name and time."""
    keys, action = target.data.shape_keys, bpy.data.actions.new(f"{name} morphs")
    if HAS_SLOTS:
        layer: Any = action.layers.new("Layer").strips.new(type="KEYFRAME")
        layer.channelbags.new(action.slots.new("KEY", name))
    for key, column in values.items():
        path, frames = keys.key_blocks[key].path_from_id("value"), np.arange(len(column))
        write_curve(layer.channelbags[0] if HAS_SLOTS else action, path, 0, np.column_stack([frames, column]))
    track = keys.animation_data_create().nla_tracks.new()
    strip = track.strips.new(name, start, action)
    track.name, strip.name, strip.extrapolation = name, name, "NOTHING"


def correct_for_skin(target: Object, before: Skin, after: Skin, scanned_from_rest: Array) -> None:
    """Have the corrections give the scan with other weights. Each takes its share of the difference."""
    basis, *blocks = key_blocks(target)
    keys, rest = [key for key in blocks if is_correction(key.name)], read(basis.points, "co", 3)
    corrected, total = rest.copy(), np.zeros((len(rest), 1), np.float32)
    for key in keys:
        shift = read(key.points, "co", 3) - rest
        corrected, total = corrected + shift, total + np.linalg.norm(shift, axis=1, keepdims=True)
    further = after.unpose(before.pose(corrected, scanned_from_rest), scanned_from_rest) - corrected
    for key in keys:
        points = read(key.points, "co", 3)
        share = np.linalg.norm(points - rest, axis=1, keepdims=True) / total.clip(1e-30)
        write(key.points, "co", points + share * further)
