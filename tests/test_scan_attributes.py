"""Textures and splats' attributes, and the compressed formats of scanners."""

import base64
import gzip
import io
import json
import struct
from pathlib import Path

import laspy
import numpy as np
import pye57
import pytest
import trimesh
from PIL import Image
from plyfile import PlyData
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from odin_engine import OdinError, OdinWarning, Options, Scan, read_scan, register, sample_scan
from odin_engine.formats.ply import write_splats
from odin_engine.scan import Splats

SHARED = Path(__file__).resolve().parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="needs the shared sample files")

SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], float)
HALVES = np.array([[0, 1, 2], [0, 2, 3]])
CORNER_COLOURS = np.array([[255, 0, 0], [0, 255, 0], [0, 0, 255], [128, 128, 0]], np.uint8)
QUARTERS = Image.fromarray(CORNER_COLOURS[[[3, 2], [0, 1]]])
"""Laid over the square, it gives each corner its colour."""


def png_bytes():
    QUARTERS.save(content := io.BytesIO(), "png")
    return content.getvalue()


def textured_obj(folder, material="map_Kd -s 1 1 1 -clamp off C:\\scans\\My Skin.PNG"):
    QUARTERS.save(folder / "my skin.png")
    (folder / "a b.mtl").write_text(f"newmtl Skin #1\nKd 0.8 0.8 0.8\n{material}\nnewmtl Skin #2\nKd 0 1 1\n")
    rows = [f"v {x} {y} {z}" for x, y, z in SQUARE] + [f"vt {x} {y} 0" for x, y, _ in SQUARE[::-1]]
    (folder / "a.obj").write_text(
        "\n".join(["mtllib a b.mtl", *rows, "usemtl Skin #1", "f 1/4 2/3 3/-3 4/1\n"])
    )
    return folder / "a.obj"


def textured_ply(folder, text):
    QUARTERS.save(folder / "skin.png")
    fields = "".join(f"property float {axis}\n" for axis in "xyz")
    header = (
        f"ply\nformat ascii 1.0\ncomment TextureFile skin.png\nelement vertex 4\n{fields}element face 2\n"
    )
    header += "property list uchar int vertex_indices\nproperty list uchar float texcoord\nend_header\n"
    rows = [*SQUARE, *([3, *face, 6, *SQUARE[face, :2].ravel()] for face in HALVES)]
    (path := folder / "a.ply").write_text(
        header + "".join(" ".join(f"{n:g}" for n in row) + "\n" for row in rows)
    )
    content = PlyData.read(path)
    content.text = text
    content.write(path)
    return path


def textured_glb(folder, **options):
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=QUARTERS)
    visual = trimesh.visual.TextureVisuals(SQUARE[:, :2], material)
    trimesh.Trimesh(SQUARE, HALVES, visual=visual).export(folder / "a.glb", **options)
    return folder / "a.glb"


TEXTURED = {
    "obj": textured_obj,
    "text ply": lambda folder: textured_ply(folder, True),
    "binary ply": lambda folder: textured_ply(folder, False),
    "glb": textured_glb,
    "draco": lambda folder: textured_glb(folder, extension_draco=True),
}


@pytest.mark.parametrize("kind", TEXTURED)
def test_a_texture_colours_the_vertices_and_the_places_between(tmp_path, kind):
    scan = read_scan(TEXTURED[kind](tmp_path))
    np.testing.assert_allclose(scan.points, SQUARE, atol=1e-3)
    np.testing.assert_allclose(scan.colours, CORNER_COLOURS / 255)
    # Blending the corners would give a mixture here.
    assert scan.colours_at(np.array([0]), np.array([[0.3, 0.4, 0.3]])).tolist() == [[0, 1, 0]]


def test_faces_with_no_image_keep_their_materials_colour(tmp_path):
    with (path := textured_obj(tmp_path)).open("a") as file:
        file.write("v 5 0 0\nv 6 0 0\nv 6 1 0\nusemtl Skin #2\nf 5 6 7\n")
    scan = read_scan(path)
    np.testing.assert_allclose(scan.colours, [*CORNER_COLOURS / 255, *[[0, 1, 1]] * 3])
    np.testing.assert_allclose(scan.colours_at(np.array([2]), np.full((1, 3), 1 / 3)), [[0, 1, 1]])


@pytest.mark.parametrize(("name", "cause"), [("gone.png", "missing"), ("a.obj", "damaged")])
def test_a_texture_that_cannot_be_read_is_named_and_the_shape_kept(tmp_path, name, cause):
    with pytest.warns(OdinWarning, match=f"texture {name}, which is {cause}"):
        scan = read_scan(textured_obj(tmp_path, f"map_Kd {name}"))
    assert scan.colours is None and scan.faces.tolist() == HALVES.tolist()


def gltf_of(folder, arrays, primitive, **description):
    """`arrays` holds each accessor's values and any more of its fields."""
    kinds = {"float32": 5126, "uint8": 5121, "int16": 5122, "uint16": 5123}
    contents = [values.tobytes() for values, _ in arrays]
    description |= {
        "buffers": [
            {"uri": "data:;base64," + base64.b64encode(each).decode(), "byteLength": len(each)}
            for each in contents
        ],
        "bufferViews": [{"buffer": at, "byteLength": len(each)} for at, each in enumerate(contents)],
        "accessors": [
            {"bufferView": at, "componentType": kinds[values.dtype.name], "count": len(values)}
            | {"type": f"VEC{values.shape[1]}" if values.ndim == 2 else "SCALAR"}
            | more
            for at, (values, more) in enumerate(arrays)
        ],
        "meshes": [{"primitives": [primitive]}],
        "nodes": [{"mesh": 0}],
        "scenes": [{"nodes": [0]}],
    }
    (folder / "a.gltf").write_text(json.dumps(description))
    return folder / "a.gltf"


def test_gltf_integers_are_normalised_and_the_texture_is_placed_and_tinted(tmp_path):
    flipped_halves = np.uint16(np.round(65535 * (SQUARE[:, :2] * (1, -1) + (0, 1)) / 2))
    placed = {"index": 0, "extensions": {"KHR_texture_transform": {"scale": [2, 2], "texCoord": 1}}}
    path = gltf_of(
        tmp_path,
        [(np.int16(-32767 * SQUARE), {"normalized": True}), (flipped_halves, {"normalized": True})],
        {"attributes": {"POSITION": 0, "TEXCOORD_1": 1}, "mode": 6, "material": 0},
        materials=[
            {"pbrMetallicRoughness": {"baseColorTexture": placed, "baseColorFactor": [1, 0.2159, 0, 1]}}
        ],
        textures=[{"source": 0}],
        images=[{"uri": "data:image/png;base64," + base64.b64encode(png_bytes()).decode()}],
    )
    scan = read_scan(path)
    np.testing.assert_allclose(scan.points, -SQUARE)
    np.testing.assert_allclose(255 * scan.colours, [[255, 0, 0], [0, 128, 0], [0, 0, 0], [128, 61, 0]])


def test_gltf_strips_face_one_way_and_sparse_values_replace_the_dense(tmp_path):
    sparse = {"count": 1, "indices": {"bufferView": 1, "componentType": 5121}, "values": {"bufferView": 2}}
    arrays = [
        (np.float32(SQUARE[[0, 1, 3, 0]]), {"sparse": sparse}),
        (np.uint8([3]), {}),
        (np.float32([[1, 1, 0]]), {}),
    ]
    scan = read_scan(gltf_of(tmp_path, arrays, {"attributes": {"POSITION": 0}, "mode": 5}))
    np.testing.assert_allclose(trimesh.triangles.cross(scan.points[scan.faces]), [[0, 0, 1]] * 2)


def test_damaged_draco_is_refused_and_not_read_as_zeros(tmp_path):
    path = TEXTURED["draco"](tmp_path)
    path.write_bytes(path.read_bytes().replace(b"DRACO", b"DRAKO"))
    with pytest.raises(OdinError, match="Draco data"):
        read_scan(path)


@needs_shared
def test_a_real_draco_scan_has_its_shape_and_its_webp_texture():
    scan = read_scan(SHARED / "scans" / "carla.glb")
    assert len(scan.points) == 11586 and 160 < np.ptp(scan.points[:, 1]) < 190
    hands = scan.colours[np.abs(scan.points[:, 0]) > 0.9 * scan.points[:, 0].max()].mean(0)
    assert hands[0] > hands[1] + 0.1 > hands[2] + 0.1


RANDOM = np.random.default_rng(0)
CLOUD, BYTES = RANDOM.normal(size=(500, 3)), RANDOM.integers(0, 256, (500, 3))
SITE = np.array([665187.0, 5648349.0, 241.0])
TURNS = Rotation.from_quat(RANDOM.normal(size=(500, 4)))
SPLATS = Splats(
    np.float32(RANDOM.uniform(-8, -2, (500, 3))),
    np.float32(np.roll(TURNS.as_quat(canonical=True), 1, axis=1)),
    np.float32(RANDOM.normal(0, 8, 500)),
    np.float32(RANDOM.uniform(-0.9, 0.9, (500, 4, 3))),
)


def turns_of(splats):
    return Rotation.from_quat(np.roll(splats.rotations, -1, axis=1))


def test_splats_are_written_in_the_standard_layout_and_come_back_unchanged(tmp_path):
    write_splats(tmp_path / "a.ply", CLOUD, SPLATS)
    records = PlyData.read(tmp_path / "a.ply")["vertex"].data
    assert records.dtype.names[:10] == (*"xyz", "nx", "ny", "nz", "f_dc_0", "f_dc_1", "f_dc_2", "f_rest_0")
    np.testing.assert_array_equal(records["f_rest_3"], SPLATS.harmonics[:, 1, 1])
    for name, values in vars(read_scan(tmp_path / "a.ply").splats).items():
        np.testing.assert_allclose(values, getattr(SPLATS, name), atol=1e-6)


def test_faint_and_vast_splats_count_for_little():
    sizes, logits = np.log([0.01, 0.01, 0.01, 0.02, 0.4]), np.array([9.0, 0, -5, 9, 9])
    splats = Splats(np.tile(sizes[:, None], 3), SPLATS.rotations[:5], logits, SPLATS.harmonics[:5])
    np.testing.assert_allclose(Scan(CLOUD[:5], splats=splats).weights, [1, 0.5, 0.007, 1, 0.01], atol=0.001)


def test_a_fit_passes_over_a_faint_ghost_that_has_more_splats_than_the_person():
    person = sample_scan()
    surface = trimesh.sample.sample_surface(trimesh.Trimesh(person.points, person.faces), 20_000, seed=0)[0]
    points = np.concatenate([surface[:5000], surface[5000:] + 0.15])
    logits, zeros = np.repeat([3.0, -6.0], [5000, 15_000]), np.zeros_like(points)
    splats = Splats(zeros, np.tile([1.0, 0, 0, 0], (len(points), 1)), logits, zeros[:, None])
    fit = register(Scan(points, splats=splats), Options("fast")).best
    assert np.median(cKDTree(fit.vertices).query(points[:5000])[0]) < 0.015


def write_spz(path):
    """Version 2, as Scaniverse saves it."""
    blocks = [
        (CLOUD * 4096).round().astype("<i4").view(np.uint8).reshape(-1, 4)[:, :3],
        255 * SPLATS.opacities,
        255 * (0.15 * SPLATS.harmonics[:, 0] + 0.5),
        16 * (SPLATS.log_scales + 10),
        127.5 * (SPLATS.rotations[:, 1:] + 1),
        128 * (SPLATS.harmonics[:, 1:] + 1),
    ]
    body = b"".join(block.round().astype(np.uint8).tobytes() for block in blocks)
    path.write_bytes(gzip.compress(struct.pack("<4sIIBBBB", b"NGSP", 2, len(CLOUD), 1, 12, 0, 0) + body))


def test_spz_gives_each_attribute_to_within_its_steps(tmp_path):
    write_spz(tmp_path / "a.spz")
    scan = read_scan(tmp_path / "a.spz")
    np.testing.assert_allclose(scan.points, CLOUD, atol=2**-13)
    for name, step in (("log_scales", 1 / 16), ("opacities", 1 / 255), ("harmonics", 0.027)):
        np.testing.assert_allclose(getattr(scan.splats, name), getattr(SPLATS, name), atol=0.51 * step)
    assert np.median((turns_of(scan.splats) * TURNS.inv()).magnitude()) < 0.02


def test_spz_with_a_wrong_checksum_is_refused(tmp_path):
    write_spz(path := tmp_path / "a.spz")
    path.write_bytes(path.read_bytes()[:-8] + bytes(8))
    with pytest.raises(OdinError, match="damaged"):
        read_scan(path)


@needs_shared
def test_one_capture_reads_alike_from_spz_and_from_compressed_ply(tmp_path):
    spz, ply = read_scan(SHARED / "formats" / "biker.spz"), read_scan(SHARED / "scans" / "biker_splats.ply")
    spz_from_ply = Rotation.from_euler("x", np.pi)
    np.testing.assert_allclose(spz.points, spz_from_ply.apply(ply.points), atol=0.001)
    np.testing.assert_allclose(spz.colours, ply.colours, atol=0.005)
    np.testing.assert_allclose(spz.splats.opacities, ply.splats.opacities, atol=0.005)
    np.testing.assert_allclose(spz.splats.log_scales, ply.splats.log_scales.clip(min=-10), atol=0.04)
    turned = spz_from_ply * turns_of(ply.splats[::50]) * spz_from_ply
    assert (turns_of(spz.splats[::50]) * turned.inv()).magnitude().max() < 0.01
    (tmp_path / "a.spz").write_bytes((SHARED / "formats" / "biker.spz").read_bytes()[:-9999])
    with pytest.raises(OdinError, match="cut off"):
        read_scan(tmp_path / "a.spz")


def write_las(path):
    cloud = laspy.create(point_format=2)
    cloud.header.offsets, cloud.header.scales = SITE, np.full(3, 1e-4)
    cloud.x, cloud.y, cloud.z = (CLOUD + SITE).T
    cloud.red, cloud.green, cloud.blue = 257 * BYTES.T
    cloud.write(path)


def write_e57(path):
    """From two stations, each in its own frame."""
    with pye57.E57(str(path), "w") as file:
        for station, rows in enumerate((slice(200), slice(200, None))):
            fields = ["cartesianX", "cartesianY", "cartesianZ", "colorRed", "colorGreen", "colorBlue"]
            columns = [*TURNS[station].inv().apply(CLOUD[rows]).T, *BYTES[rows].T]
            turn = np.roll(TURNS[station].as_quat(), 1)
            file.write_scan_raw(dict(zip(fields, columns, strict=True)), rotation=turn, translation=SITE)


WRITERS = {"las": write_las, "laz": write_las, "e57": write_e57, "spz": write_spz}


@pytest.mark.parametrize("kind", ["las", "laz", "e57"])
def test_laser_scans_keep_their_survey_coordinates_and_colours(tmp_path, kind):
    WRITERS[kind](path := tmp_path / f"größe.{kind}")
    scan = read_scan(path)
    np.testing.assert_allclose(scan.points, CLOUD + SITE, rtol=0, atol=1e-4)
    np.testing.assert_allclose(scan.colours, BYTES / 255)


@pytest.mark.parametrize("share", [0.001, 0.01, 0.03, 0.5, 0.95])
@pytest.mark.parametrize("kind", WRITERS)
def test_cut_off_scanner_files_are_refused_and_left_in_place(tmp_path, kind, share):
    WRITERS[kind](path := tmp_path / f"a.{kind}")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(OdinError, match="cut off"):
        read_scan(path)
    assert path.exists()


def test_scanner_files_past_the_limit_are_refused_by_their_headers(tmp_path, monkeypatch):
    monkeypatch.setattr("odin_engine.formats.parts.MAX_POINTS", 499)
    for kind, write in WRITERS.items():
        write(tmp_path / f"a.{kind}")
        with pytest.raises(OdinError, match="500 points; the limit"):
            read_scan(tmp_path / f"a.{kind}")
