"""Biovision's BVH: a hierarchy of offsets and channels, then a row of numbers for each frame."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from jaxtyping import Float

from odin_engine.errors import OdinError
from odin_engine.motion.archives import check_clip
from odin_engine.motion.take import Take

MOTION = re.compile(r"\bMOTION\s+Frames\s*:\s*(\d+)\s+Frame\s+Time\s*:\s*(\S+)", re.IGNORECASE)
TOKEN = re.compile(
    r"\b(?:ROOT|JOINT)\s+(?P<joint>[^{]*?)\s*\{|\bEnd\s+Site[^}]*\}|(?P<close>\})"
    r"|\bOFFSET(?P<offset>(?:\s+[^\s}]+){3})|\bCHANNELS\s+\d+(?P<channels>(?:\s+[XYZ](?:position|rotation))*)",
    re.IGNORECASE,
)


@dataclass
class _Joint:
    name: str
    parent: int
    offset: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    channels: list[str] = field(default_factory=list)


def read_bvh(path: Path) -> Take:
    text = path.read_text("utf-8-sig", errors="replace")
    motion = MOTION.search(text)
    if not motion:
        raise OdinError(f'"{path.name}" is not a BVH file: it lacks MOTION, Frames and Frame Time.')
    try:
        joints = _read_hierarchy(text[: motion.start()])
        rate = 1 / float(motion[2])
        rows = [row for row in text[motion.end() :].splitlines() if row.strip()]
        values = np.loadtxt(rows, ndmin=2) if rows else np.zeros((0, 0))
    except (ValueError, IndexError, ZeroDivisionError) as error:
        raise OdinError(f'"{path.name}" is damaged: {str(error).partition("; use")[0]}') from error
    check_clip(path.name, values, rate)
    # A larger count than the header's is common, and loses nothing.
    if len(values) < int(motion[1]):
        raise OdinError(f'"{path.name}" is cut short: it has {len(values)} of its {motion[1]} frames.')
    channels = sum(len(joint.channels) for joint in joints)
    if values.shape[1] != channels:
        raise OdinError(f'"{path.name}" has {channels} channels, but {values.shape[1]} numbers in a frame.')
    return _play(path.name, joints, values, rate)


def _read_hierarchy(text: str) -> list[_Joint]:
    joints: list[_Joint] = []
    opened = [-1]
    for token in TOKEN.finditer(text):
        if token.lastgroup == "joint":
            joints.append(_Joint(token["joint"], opened[-1]))
            opened.append(len(joints) - 1)
        elif token.lastgroup == "offset":
            joints[-1].offset = [float(number) for number in token["offset"].split()]
        elif token.lastgroup == "channels":
            joints[-1].channels = token["channels"].lower().split()
        elif token.lastgroup == "close":
            opened.pop()
    if opened != [-1]:
        raise ValueError("its braces do not match.")
    return joints


def _play(name: str, joints: list[_Joint], values: Float[np.ndarray, "frames channels"], rate: float) -> Take:
    # One more bone than there are, at index -1, is the world.
    rest = np.zeros((len(joints) + 1, 3))
    places = np.zeros((len(joints) + 1, len(values), 3))
    turns = np.tile(np.eye(3), (len(joints) + 1, len(values), 1, 1))
    columns = iter(values.T)
    for bone, joint in enumerate(joints):
        offset = np.tile(joint.offset, (len(values), 1))
        turns[bone] = turns[joint.parent]
        for channel in joint.channels:
            axis = "xyz".index(channel[0])
            if channel.endswith("position"):
                # In place of the offset, not added to it, as Blender has it.
                offset[:, axis] = next(columns)
            else:
                _turn_about_own_axis(turns[bone], axis, np.radians(next(columns)))
        rest[bone] = rest[joint.parent] + joint.offset
        places[bone] = places[joint.parent] + np.einsum("fab,fb->fa", turns[joint.parent], offset)
    bones, parents = [joint.name for joint in joints], [joint.parent for joint in joints]
    return Take(name, bones, parents, rest[:-1], turns[:-1].swapaxes(0, 1), places[:-1].swapaxes(0, 1), rate)


def _turn_about_own_axis(
    turns: Float[np.ndarray, "frames 3 3"], axis: int, angles: Float[np.ndarray, " frames"]
) -> None:
    first, second = turns[..., (axis + 1) % 3], turns[..., (axis + 2) % 3]
    cos, sin = np.cos(angles)[:, None], np.sin(angles)[:, None]
    first[:], second[:] = cos * first + sin * second, cos * second - sin * first
