"""Rewriting a rig's action. The work is done on a copy, and the action as it was stays in the file."""

from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Action, Context, Object

from ..errors import UserError
from ..scene.drafts import draft
from ..work import Work
from .actions import Track, active_action, assign_action, channels_of, write_curve, write_tracks
from .clips import CLIPS, REVISED, need_no_tweaking, put_on
from .limbs import Limb
from .snapping import need_pose_position


@dataclass(frozen=True)
class Revision:
    action: Action
    stand_in: Object
    """A copy of the rig, in no scene, that plays the action. The rig goes on as it was meanwhile."""
    frames: range

    @classmethod
    def of(cls, rig: Object) -> "Revision":
        frames, action = keyed_frames(rig), draft(active_action(rig).copy())
        action.use_fake_user = False
        action.pop(REVISED, None)
        stand_in = draft(rig.copy())
        assign_action(stand_in, action)
        return cls(action, stand_in, frames)

    def write(self, tracks: list[Track]) -> Work[None]:
        return write_tracks(channels_of(self.action, self.stand_in), np.array(self.frames), tracks)

    def set_switches(self, limbs: list[Limb], value: float) -> None:
        for limb in limbs:
            key = np.array([[self.frames[0], value]])
            write_curve(channels_of(self.action, self.stand_in), f'["{limb.switch}"]', 0, key)

    def play(self, context: Context, rig: Object, tool: str) -> None:
        """It takes the name of the action that it revises, unless a strip or another object plays that."""
        bpy.data.objects.remove(self.stand_in)
        before = active_action(rig)
        put_on(rig, self.action)
        listings = sum(action == before for action in rig[CLIPS].values())
        if before.users == before.use_fake_user + listings and not before.library:
            name, before[REVISED] = before.name, True
            before.name = f"{name} before {tool}"
            self.action.name = name
        context.scene.frame_set(context.scene.frame_current)


def keyed_frames(rig: Object) -> range:
    need_no_tweaking(rig)
    need_pose_position(rig)
    action = active_action(rig)
    if not (action and (channels := channels_of(action, rig)) and channels.fcurves):
        raise UserError(f'"{rig.name}" has no action with keys. Import motion or key some poses first.')
    if rig.animation_data.action_blend_type != "REPLACE" or rig.animation_data.action_influence != 1:
        raise UserError(f'"{action.name}" is blended over the NLA. Bake it to an action of its own first.')
    start, end = action.frame_range.to_tuple()
    return range(round(start), round(end) + 1)
