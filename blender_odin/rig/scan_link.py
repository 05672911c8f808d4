"""Which objects a rig was fitted to, whatever they are called now and whatever file they are in.

The scan's objects carry a token that the rig remembers. A pointer would count as a user, and so keep a
deleted scan in the file.
"""

import re
import uuid
import zlib
from itertools import islice, product
from typing import Any

import numpy as np
from bpy.types import Context, Object

from ..arrays import Array
from ..errors import UserError
from ..scene.geometry import corner_count, signature
from .members import rig_of
from .record import Record, armature_of

KEY, TOKEN = "odin_scan", "odin_scan_token"
_MOST_GUESSES = 16
"""How many sets of like-named objects are checksummed for a rig that has no tokens."""


def link_scan(rig: Object, scan: list[Object]) -> None:
    for each in scan:
        if not _token(each):
            each[TOKEN] = uuid.uuid4().hex
    armature_of(rig)[KEY] = [
        {
            "name": each.name,
            "token": _token(each),
            "outline": _outline(each),
            "place": np.array(each.matrix_world, np.float64).ravel(),
        }
        for each in scan
    ]


def fitted_scan(context: Context, rig: Object) -> list[Object]:
    """The objects that the rig was fitted to, in their order then. Never a stranger of the same name."""
    objects = _candidates(context)
    if links := armature_of(rig).get(KEY):
        return [_linked_object(link, objects) for link in links]
    return _scan_by_name(context, Record.load(rig), objects)


def scan_in_view(context: Context, rig: Object) -> list[Object]:
    """What is left of the rig's scan. Quick enough for a panel, so it checksums nothing."""
    objects = _candidates(context)
    if links := armature_of(rig).get(KEY):
        return [found for link in links for found in _likeliest(link, objects)]
    names = Record.load(rig).scan_names
    return [each for each in objects if each.name in names]


def fitted_places(rig: Object) -> list[Array] | None:
    """The `matrix_world` that each object of `fitted_scan` had when it was fitted, if the rig knows."""
    links = armature_of(rig).get(KEY)
    return [np.array(link["place"]).reshape(4, 4) for link in links] if links else None


def _candidates(context: Context) -> list[Object]:
    return [each for each in context.view_layer.objects if each and not rig_of(each)]


def _token(scan: Object) -> str:
    # What is written on another file's object is not saved, but its name there cannot change.
    original = scan.override_library.reference if scan.override_library else scan
    return original.name_full if original.library else scan.get(TOKEN, "")


def _outline(scan: Object) -> str:
    return f"{zlib.crc32(np.array(scan.matrix_world).tobytes() + np.array(scan.bound_box).tobytes()):08x}"


def _likeliest(link: Any, objects: list[Object]) -> list[Object]:
    """Duplicates inherit the token. The original has kept its name, or its place and size."""
    holders = [each for each in objects if _token(each) == link["token"]]
    named = [each for each in holders if each.name == link["name"]]
    unmoved = [each for each in holders if _outline(each) == link["outline"]]
    return [each for each in named if each in unmoved] or named + unmoved[:1] or holders


def _linked_object(link: Any, objects: list[Object]) -> Object:
    found = _likeliest(link, objects)
    if len(found) != 1:
        raise _lost(link["name"], "has copies, and ODin cannot tell which" if found else "was removed")
    return found[0]


def _scan_by_name(context: Context, record: Record, objects: list[Object]) -> list[Object]:
    """For a rig of format 1 or from a file. Appending renames `scan` to `scan.001` where it is taken."""
    choices = [[each for each in objects if _stem(each.name) == _stem(name)] for name in record.scan_names]
    for guess in islice(product(*choices), _MOST_GUESSES) if record.scan_signature else ():
        if signature(context, list(guess)) == record.scan_signature:
            return list(guess)
    named = [each for name in record.scan_names for each in objects if each.name == name]
    if len(named) == len(record.scan_names) == len({each for choice in choices for each in choice}):
        # It has been moved or sculpted since, or the rig never saw it.
        corners = record.scan_signature.partition("-")[2]
        if not corners or int(corners) == corner_count(context, named) > 0:
            return named
    cause = "was renamed, edited or removed" if record.scan_signature else "is not in the scene"
    raise _lost(record.scan_names[0], cause)


def _stem(name: str) -> str:
    return re.sub(r"\.\d{3,}$", "", name)


def _lost(name: str, cause: str) -> UserError:
    return UserError(f'The scan "{name}" {cause}. Select it together with the rig.')
