"""Data that is built over several moments. It is in no scene until it is whole."""

from contextlib import suppress
from typing import TypeVar

import bpy
from bpy.types import ID, Mesh, Object

from ..arrays import Array

Block = TypeVar("Block", bound=ID)
drafts: list[ID] = []
read_images: dict[int, Array] = {}
"""By session identifier, until the operator ends. Blender decodes a large image anew for each reading."""


def draft(block: Block) -> Block:
    """Have a block removed when the operator ends, unless something uses it by then."""
    drafts.append(block)
    return block


def draft_object(name: str, mesh: Mesh) -> Object:
    return draft(bpy.data.objects.new(name, mesh))


def discard_drafts() -> None:
    read_images.clear()
    while drafts:
        # In rounds, because one draft may be all that uses another.
        unused = [block for block in drafts if _is_unused(block)]
        if not unused:
            drafts.clear()
        bpy.data.batch_remove(set(unused))


def _is_unused(block: ID) -> bool:
    with suppress(ReferenceError):
        return not block.users
    return False
