"""From the engine's character and scenery to drafts of the rigged scan, at rest and skinned."""

from dataclasses import dataclass, field, replace

import numpy as np
from bpy.types import Mesh

from ..answers import BindingArrays, FitAnswer
from ..arrays import Array
from ..scene.colours import linear_from_srgb
from ..scene.drafts import draft, draft_object
from ..scene.layers import Layer
from ..scene.materials import attribute_material
from ..scene.meshes import COLOUR_LAYER, add_colours, mesh_in, point_radius, polygon_mesh
from ..scene.patchwork import Patchwork
from ..scene.polygons import Polygons
from ..scene.snapshot import Snapshot
from ..scene.splats import has_splats
from ..scene.stitching import REBUILT, SOURCE, Stitched, stitch
from ..scene.welding import first_twins
from ..splats.binding import bind_splats, rest_axes
from ..work import Progress, Work, in_batches
from .corrections import add_corrections
from .parts import Part
from .skeleton import Z_UP_FROM_Y_UP, Skeleton
from .skin import BATCH, Skin
from .volume import fit_skin_to


@dataclass(frozen=True)
class Scan:
    """What the engine was given. With no pieces, the scan is not in the scene."""

    name: str
    pieces: list[Snapshot] = field(default_factory=list)
    colours: Array | None = None
    person_suffix: str = ""


@dataclass(frozen=True)
class CharacterDraft:
    parts: list[Part]
    rebuilt_share: float
    """Of its area."""


def draft_character(result: FitAnswer, scan: Scan, skeleton: Skeleton) -> Work[CharacterDraft]:
    bound = result if "character_rest" in result else _from_scan_keys(result)
    character, skin = yield from _read_character(bound, result["rest_joints"][0], scan, skeleton)
    parts = []
    for each in (yield from _meshes(scan, character)):
        part = _part("Rigged", scan, each, character)
        own_skin = yield from _skinned(part, skin.rows(each.rows), character, each.rows, skeleton)
        yield from _bind_splats(part, scan, skeleton, own_skin)
        parts.append((yield from part.stamped(own_skin, skeleton.names)))
    if len(bound.get("scenery_vertices", ())):
        # In single precision, as an object's location is.
        origin = np.array([*skeleton.pelvis_world[:2], bound["scenery_vertices"][:, 2].min()], np.float32)
        scenery = _read_scenery(bound, origin)
        for each in (yield from _meshes(scan, scenery)):
            part = replace(_part("Scenery", scan, each, scenery), role="scenery")
            part.target.location = origin.tolist()
            yield from _bind_splats(part, scan, skeleton, None)
            parts.append((yield from part.stamped()))
    return CharacterDraft(parts, _rebuilt_share(character))


def _from_scan_keys(result: BindingArrays) -> BindingArrays:
    """A result of 0.2.0 or before has only the scan's own vertices."""
    rest, numbers = result["scan_rest"], np.arange(len(result["scan_rest"]))
    return {
        "character_rest": result["scan_rest"],
        "character_joints": result["scan_joints"],
        "character_weights": result["scan_weights"],
        "character_faces": result["scan_faces"],
        "character_correction": np.zeros_like(rest),
        "character_source": numbers,
        "character_donor": numbers,
        "character_face_source": np.arange(len(result["scan_faces"])),
    }


def _read_character(
    bound: BindingArrays, rest_pelvis: Array, scan: Scan, skeleton: Skeleton
) -> Work[tuple[Patchwork, Skin]]:
    skin, source = Skin(bound["character_joints"], bound["character_weights"]), bound["character_source"]
    rest = (bound["character_rest"] - rest_pelvis) @ Z_UP_FROM_Y_UP.T + skeleton.rest_joints[0]
    # The scan's own points where they are at hand, so that the character lies on them to the last digit.
    scanned = (
        np.concatenate([piece.points for piece in scan.pieces]).take(source, 0)
        if scan.pieces
        else rest.copy()
    )
    unknown = np.flatnonzero(source < 0) if scan.pieces else np.arange(len(rest))
    transforms = skeleton.world_from_rest()

    def pose(batch: slice) -> None:
        rows = unknown[batch]
        corrected = rest[rows] + bound["character_correction"][rows] @ Z_UP_FROM_Y_UP.T
        scanned[rows] = skin.rows(rows).pose(corrected, transforms)

    yield from in_batches("Posing the character", len(unknown), BATCH, pose)
    colours = linear_from_srgb(bound["character_colours"]) if "character_colours" in bound else None
    faces, face_source = bound["character_faces"], bound["character_face_source"]
    return Patchwork(scanned, rest, faces, source, face_source, bound["character_donor"], colours), skin


def _read_scenery(bound: BindingArrays, origin: Array) -> Patchwork:
    places, faces, source = bound["scenery_vertices"], bound["scenery_faces"], bound["scenery_source"]
    face_source, donor = bound["scenery_face_source"], bound["scenery_donor"]
    return Patchwork(places, places - origin, faces, source, face_source, donor)


def _meshes(scan: Scan, patchwork: Patchwork) -> Work[list[Stitched]]:
    if scan.pieces:
        return (yield from stitch(scan.pieces, patchwork, scan.colours))
    yield Progress("Building the scan", 0.0)
    return [(yield from _plain_mesh(scan.name, patchwork))]


def _plain_mesh(name: str, patchwork: Patchwork) -> Work[Stitched]:
    """With only the colours that a result file has."""
    polygons, numbers = Polygons.padded(patchwork.faces), np.arange(len(patchwork.rest))
    rebuilt = patchwork.face_source < 0
    colours = [] if patchwork.colours is None else [patchwork.colours]
    traits = [patchwork.scanned, patchwork.rest, *colours]
    twins = first_twins(polygons, np.full(len(numbers), rebuilt.any()), traits)
    rows = np.flatnonzero(twins == numbers)
    polygons = yield from Polygons(
        np.searchsorted(rows, twins)[polygons.vertices], polygons.sizes
    ).with_edges()
    mesh: Mesh = draft(polygon_mesh(name, patchwork.rest[rows], polygons))
    if patchwork.colours is not None:
        mesh.materials.append(attribute_material(name, COLOUR_LAYER))
        add_colours(mesh, patchwork.colours[rows])
        draft(mesh.materials[0])
    Layer(SOURCE, "POINT", "INT", patchwork.source[rows]).write(mesh)
    if rebuilt.any():
        Layer(REBUILT, "FACE", "BOOLEAN", rebuilt).write(mesh)
    return Stitched(0, mesh, rows, patchwork.donor[rows])


def _part(suffix: str, scan: Scan, stitched: Stitched, patchwork: Patchwork) -> Part:
    piece = scan.pieces[stitched.piece] if scan.pieces else None
    name = f"{piece.name if piece else scan.name}{scan.person_suffix} {suffix}"
    as_points = piece.is_point_cloud if piece else not len(patchwork.faces)
    return Part(
        "scan",
        name,
        draft_object(name, stitched.mesh),
        stitched.piece,
        len(piece.points) if piece else 0,
        stitched.donors,
        point_radius(patchwork.rest[stitched.rows]) if as_points else None,
    )


def _skinned(part: Part, skin: Skin, character: Patchwork, rows: Array, skeleton: Skeleton) -> Work[Skin]:
    """Write the weights, and the correction that gives the scan back with exactly those weights."""
    transforms, rest, scanned = (
        skeleton.world_from_rest(),
        character.rest.take(rows, 0),
        character.scanned.take(rows, 0),
    )

    def unpose(batch: slice) -> tuple[Skin, Array]:
        written = fit_skin_to(skeleton, skin.rows(batch))
        return written, written.unpose(scanned[batch], transforms) - rest[batch]

    batches = yield from in_batches("Un-posing the scan", len(rest), BATCH, unpose)
    correction = np.vstack([moves for _, moves in batches])
    yield from add_corrections(part.target, rest, correction, skin, skeleton)
    written = Skin.joined([each for each, _ in batches])
    yield from written.write(part.target, skeleton.names)
    return written


def _bind_splats(part: Part, scan: Scan, skeleton: Skeleton, skin: Skin | None) -> Work[None]:
    """If the part has any. Scenery has no skin."""
    if not has_splats(mesh := mesh_in(part.target)):
        return
    place, transforms = scan.pieces[part.piece].world_from_local, skeleton.world_from_rest()

    def axes(batch: slice) -> Array:
        blended = skin.rows(batch).blend(transforms)[..., :3] if skin else np.eye(3)[None]
        return rest_axes(blended, place, skeleton.rest_joints[0, 2])

    batches = yield from in_batches("Binding the splats", len(mesh.vertices) if skin else 1, BATCH, axes)
    bind_splats(mesh, np.vstack(batches), place)


def _rebuilt_share(character: Patchwork) -> float:
    rebuilt = character.face_source < 0
    if not rebuilt.any():
        return 0.0
    corners = character.rest.astype(np.float32)[character.faces]
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    return float(areas[rebuilt].sum() / areas.sum())
