"""Carrying what the user has added to one of a rig's meshes over to the draft that replaces it."""

from typing import Any

import numpy as np
from bpy.types import Object

from ..arrays import Array, read
from ..scene.layers import ActiveLayers, read_integers, read_layers
from ..scene.materials import is_edited, is_made
from ..scene.meshes import add_shape_key, key_blocks, mesh_in
from ..scene.stitching import SOURCE
from ..work import Progress, Work
from .body import DISTANCE_LAYER, is_odins_key
from .correctives import is_driven
from .parts import Part, Stamp, geometry_checksum, key_checksum, layer_checksum, material_names
from .skin import Weights, add_weights, weights_checksum
from .strokes import carry_paint, carry_sculpt, fitted_from_applied, sculpted_moves

_KEY_SETTINGS = ("slider_min", "slider_max", "slider_min", "value", "vertex_group", "mute", "interpolation")
"""The minimum twice, as each end of the range is held to the other."""
_SCULPTED_MODIFIERS = ("MULTIRES", "SKIN")
"""These keep their work in the mesh, in layers that are no attributes."""
_FLAT = "sharp_face"
_VALUE_STEP = 1e-5
"""A key's value is single precision."""


def carry_edits(old: Object, part: Part, joints: dict[str, str], values: dict[str, float]) -> Work[bool]:
    """Whether the draft now holds all that the user did. It cannot take edits of faces, or of ODin's keys.

    `joints` gives the joint of each bone's name, and `values` what the last fit set the shape keys to.
    """
    yield Progress("Looking for your edits", 0.0)
    carrier = _Carrier(old, part)
    weights = yield from Weights.read(old)
    groups = [joints.get(group.name) for group in old.vertex_groups]
    yield from carrier.carry_strokes(weights, groups)
    yield from carrier.carry_groups(weights, [place for place, joint in enumerate(groups) if joint is None])
    yield Progress("Keeping your layers", 0.0)
    carrier.carry_layers()
    carrier.carry_materials()
    yield from carrier.carry_keys(values)
    for name, value in old.data.items():
        part.target.data[name] = value
    return carrier.whole and not any(modifier.type in _SCULPTED_MODIFIERS for modifier in old.modifiers)


def have_same_faces(old: Object, new: Object) -> bool:
    before, after = mesh_in(old), mesh_in(new)
    return len(before.vertices) == len(after.vertices) and np.array_equal(
        read_integers(before, ".corner_vert"), read_integers(after, ".corner_vert")
    )


class _Carrier:
    def __init__(self, old: Object, part: Part) -> None:
        self.old, self.new, self.stamp, self.whole = old, part.target, Stamp.on(old), True
        self.same_mesh = have_same_faces(old, part.target)
        self.rows = (
            np.arange(len(mesh_in(self.new).vertices)) if self.same_mesh else self._rows_by_source(part)
        )
        """For each new vertex, the old one that it takes after, or -1."""

    def _rows_by_source(self, part: Part) -> Array | None:
        mesh = mesh_in(self.old)
        source = read_integers(mesh, SOURCE) if self.stamp else np.arange(len(mesh.vertices))
        scan_points = self.stamp.scan_points if self.stamp else len(source)
        if part.donors is None or not part.scan_points or scan_points != part.scan_points:
            return None
        rows, known = np.full(scan_points, -1), np.flatnonzero((source >= 0) & (source < scan_points))
        rows[source[known]] = known
        return rows[part.donors]

    def _takes_point_values(self) -> bool:
        self.whole &= self.rows is not None
        return self.rows is not None

    def _moved(self, values: Array) -> Array:
        """From the old vertices to the new. What was on those that are gone, or were rebuilt, is lost."""
        self.whole &= not np.delete(values, self.rows[self.rows >= 0], axis=0).any()
        return np.concatenate([values, np.zeros((1, *values.shape[1:]), values.dtype)])[self.rows]

    def _by_edge(self, values: Array) -> Array:
        """The same faces may have their edges in another order."""
        before, after = (read_integers(mesh_in(each), ".corner_edge") for each in (self.old, self.new))
        moved = np.zeros((len(mesh_in(self.new).edges), values.shape[1]), values.dtype)
        moved[after] = values[before]
        return moved

    def carry_strokes(self, weights: Weights, joints: list[str | None]) -> Work[None]:
        yield Progress("Looking for your edits", 0.5)
        if self.stamp is None:
            self.whole = False
        elif self.rows is None or (moves := sculpted_moves(self.old, self.stamp)) is None:
            codes = weights.codes(joints, len(mesh_in(self.old).vertices))
            made = self.stamp.geometry, self.stamp.weights
            self.whole &= made == (geometry_checksum(self.old), weights_checksum(codes))
        else:
            # A rebuilt vertex takes after one that may be far from it.
            is_own = self.same_mesh or read_integers(mesh_in(self.new), SOURCE) >= 0
            rows = np.where(is_own, self.rows, -1)
            self.whole &= yield from carry_sculpt(moves, self.new, rows)
            yield Progress("Looking for your edits", 0.75)
            self.whole &= yield from carry_paint(self.old, weights, joints, self.new, rows)

    def carry_groups(self, weights: Weights, added: list[int]) -> Work[None]:
        for place in added:
            yield Progress("Keeping your groups", place / len(self.old.vertex_groups))
            before = self.old.vertex_groups[place]
            if before.name in self.new.vertex_groups:
                self.whole = False
            elif self._takes_point_values():
                group = self.new.vertex_groups.new(name=before.name)
                group.lock_weight = before.lock_weight
                values = self._moved(weights.of_group(place, len(mesh_in(self.old).vertices)))
                points = np.argsort(values, kind="stable")[np.count_nonzero(values == 0) :]
                add_weights(group, points, values[points])

    def carry_layers(self) -> None:
        mesh, layers = mesh_in(self.new), list(read_layers(self.old.data))
        checksums = {layer.name: layer_checksum(layer) for layer in layers}
        # With no stamp, all but the last fit's own layers may have been edited.
        made = self.stamp.layers if self.stamp else {DISTANCE_LAYER: checksums.get(DISTANCE_LAYER, 0)}
        for layer in layers:
            is_builtin = layer.name in (_FLAT, "sharp_edge", "material_index")
            if checksums[layer.name] == made.get(layer.name, 0 if is_builtin else None):
                continue
            if layer.name == _FLAT and len(np.unique(layer.values)) == 1:
                layer.holding(np.full(len(mesh.polygons), layer.values[0, 0])).write(mesh)
            elif self.same_mesh:
                layer.holding(self._by_edge(layer.values) if layer.domain == "EDGE" else layer.values).write(
                    mesh
                )
            elif layer.domain == "POINT" and layer.name not in mesh.attributes and self._takes_point_values():
                layer.holding(self._moved(layer.values)).write(mesh)
            else:
                self.whole = False
        for name in (name for name, checksum in made.items() if checksum and name not in checksums):
            if not (self.same_mesh or name == _FLAT):
                self.whole = False
            elif name in mesh.attributes:
                mesh.attributes.remove(mesh.attributes[name])
        ActiveLayers.of(mesh_in(self.old)).choose_in(mesh)

    def carry_materials(self) -> None:
        before, slots = mesh_in(self.old).materials[:], mesh_in(self.new).materials
        self.whole &= not any(map(is_edited, before))
        if self.stamp and self.stamp.materials == material_names(self.old):
            return
        for slot, material in enumerate(before):
            if is_made(material):
                # Its image suits the old rebuilt faces alone.
                continue
            # The slot of the new rebuilt faces goes only to what the user had put in place of the old ones'.
            was_added = self.stamp and slot >= len(self.stamp.materials)
            if slot < len(slots) and not (was_added and is_made(slots[slot])):
                slots[slot] = material
            else:
                slots.append(material)

    def carry_keys(self, fitted: dict[str, float]) -> Work[None]:
        before, made, checksums = key_blocks(self.old), self.stamp.keys if self.stamp else {}, {}
        for place, key in enumerate(before):
            yield Progress("Keeping your shape keys", place / len(before))
            checksums[key.name] = key_checksum(key)
        # A key of the user's cannot go on under a name that ODin sets or replaces.
        self.whole &= all(key.name in made for key in before[1:] if is_odins_key(key.name))
        self.whole &= all(checksums.get(name) == checksum for name, checksum in made.items())
        # One of ODin's keys under another name would be applied twice.
        renamed = {checksum for name, checksum in made.items() if name not in checksums}
        added = [
            key for key in before[1:] if not is_odins_key(key.name) and checksums[key.name] not in renamed
        ]
        if added and self._takes_point_values():
            self._add_keys(before[0], added)
        after = {key.name: key for key in key_blocks(self.new)}
        for key in (key for key in before[1:] if key.name in after):
            if key in added:
                after[key.name].relative_key = after.get(key.relative_key.name, key_blocks(self.new)[0])
            elif not is_driven(key.name) and abs(key.value - fitted.get(key.name, 1.0)) > _VALUE_STEP:
                after[key.name].value = key.value
            after[key.name].mute, after[key.name].vertex_group = key.mute, key.vertex_group
        if before and after:
            self._carry_animation([key for key in before if key.name in after and not is_driven(key.name)])

    def _add_keys(self, old_basis: Any, added: list[Any]) -> None:
        if not key_blocks(self.new):
            self.new.shape_key_add(name="Basis", from_mix=False)
        before, after = (read(basis.points, "co", 3) for basis in (old_basis, key_blocks(self.new)[0]))
        to_fitted = fitted_from_applied(self.old)
        for key in added:
            copy = add_shape_key(
                self.new, key.name, after + self._moved((read(key.points, "co", 3) - before) @ to_fitted), 0
            )
            for setting in _KEY_SETTINGS:
                setattr(copy, setting, getattr(key, setting))
            # It moves by its difference from that key, which a new fit has changed.
            self.whole &= key.relative_key == old_basis or key.relative_key in added

    def _carry_animation(self, keys: list[Any]) -> None:
        before, after = (mesh_in(each).shape_keys for each in (self.old, self.new))
        played: Any = before.animation_data
        if not played:
            return
        animation: Any = after.animation_data_create()
        animation.action = played.action
        if getattr(played, "action_slot", None):
            animation.action_slot = played.action_slot
        self.whole &= not played.nla_tracks
        paths = tuple(key.path_from_id() for key in keys)
        for curve in (curve for curve in played.drivers if curve.data_path.startswith(paths)):
            for variable in animation.drivers.from_existing(src_driver=curve).driver.variables:
                for target in (target for target in variable.targets if target.id == before):
                    target.id = after
