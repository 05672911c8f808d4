"""Scans read the same from every format, and bad files are refused by cause."""

import json
from pathlib import Path

import lzf
import numpy as np
import pytest
import trimesh

from odin_engine.errors import OdinError
from odin_engine.formats import parts
from odin_engine.formats.ply import write_cloud
from odin_engine.formats.scans import read_scan

SHARED = Path(__file__).resolve().parents[2] / "shared"
POINTS = np.array([[665187.522077, -2.25, 0.5], [665188.5, 1.125, -3.75], [665189.25, 4.5, 6.0]])
COLOURS = np.array([[255, 0, 10], [20, 128, 30], [40, 50, 60]])
ROWS = [[*map(str, point), *map(str, colour)] for point, colour in zip(POINTS, COLOURS, strict=True)]


def table(separator, rows=ROWS):
    return "".join(separator.join(row) + "\n" for row in rows)


def saved(folder, name, content):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def pcd_header(storage, count=3, size=8):
    fields = f"FIELDS x y z rgb\nSIZE {size} {size} {size} 4\nTYPE F F F U\nCOUNT 1 1 1 1\n"
    return f"# .PCD v0.7\n{fields}WIDTH {count}\nHEIGHT 1\nPOINTS {count}\nDATA {storage}\n"


PACKED = (COLOURS @ [65536, 256, 1]).astype("<u4")
PLY_FIELDS = "".join(f"property float {axis}\n" for axis in "xyz")
PLY_FIELDS += "".join(f"property uchar {channel}\n" for channel in ("red", "green", "blue"))
TEXTS = {
    "spaces.xyz": table(" "),
    "tabs.txt": table("\t"),
    "padded.csv": table(" , "),
    "titled.csv": "Scan 2 of 3 in 2024\n\nX (m),Y (m),Z (m),Red,Green,Blue\n" + table(",") + ",,,,,\n",
    "cloudcompare.asc": "//X Y Z R G B\n3\n" + table(" "),
    "european.csv": "x;y;z;r;g;b\n" + table(";").replace(".", ","),
    "decimal_commas.xyz": table(" ").replace(".", ","),
    "quoted.csv": table(",", [[f'"{cell}"' for cell in row] for row in [list("xyzrgb"), *ROWS]]),
    "reordered.csv": "name,b,g,r,z,y,x\n" + table(",", [["p", *row[::-1]] for row in ROWS]),
    "titles.csv": "time,PosX,Y_coord,Point Z,r,g,b\n" + table(",", [["0.5", *row] for row in ROWS]),
    "with_normals.xyz": table(" ", [[*row[:3], "0", "0", "1.0", *row[3:]] for row in ROWS]).replace(
        "0 0 1.0", "0.6 0 -0.8"
    ),
    "two_scans.pts": "".join(
        f"{len(rows)}\n" + table(" ", [[*row[:3], "77", *row[3:]] for row in rows])
        for rows in (ROWS[:2], ROWS[2:])
    ),
    "coloured.obj": table(" ", [["v", *row] for row in ROWS]),
    "coloured.off": "COFF\n# remark\n3 0 0\n" + table(" "),
    "text.ply": f"ply\nformat ascii 1.0\nelement vertex 3\n{PLY_FIELDS}end_header\n" + table(" "),
    "text.pcd": pcd_header("ascii")
    + table(" ", [[*row[:3], str(rgb)] for row, rgb in zip(ROWS, PACKED, strict=True)]),
}
TWICE_20_MILLION = {
    "scenes": [{"nodes": [0, 1]}],
    "nodes": [{"mesh": 0}, {"mesh": 0}],
    "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
    "accessors": [{"count": 20_000_000}],
}
SPELLINGS = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "capitals": str.upper,
    "no last line end": str.rstrip,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("name", TEXTS)
def test_text_reads_to_the_last_digit_however_it_is_spelt(tmp_path, name, spelling):
    scan = read_scan(saved(tmp_path, name.upper(), SPELLINGS[spelling](TEXTS[name])))
    np.testing.assert_array_equal(scan.points, POINTS)
    np.testing.assert_allclose(scan.colours, COLOURS / 255)


def test_normals_are_not_taken_for_colours(tmp_path):
    assert read_scan(saved(tmp_path, "a.xyz", "1 2 3 0 0 1\n4 5 6 0 1 0\n")).colours is None


def test_row_numbers_and_labels_are_not_taken_for_x(tmp_path):
    points = np.random.default_rng(0).normal(size=(20, 3))
    for label in ("{}", "P{}", "12:00:{}"):
        text = table(",", [[label.format(row + 7), *map(str, point)] for row, point in enumerate(points)])
        np.testing.assert_array_equal(read_scan(saved(tmp_path, "a.csv", text)).points, points)


RANDOM = np.random.default_rng(1)
CLOUD, BYTES = RANDOM.normal(size=(40, 3)).round(4), RANDOM.integers(0, 256, (40, 4))
SKIN = RANDOM.integers(80, 200, (40, 1)) + BYTES[:, 1:] // 8


def saved_columns(folder, *columns, header=""):
    np.savetxt(folder / "a.txt", np.column_stack(columns), "%.10g", header=header, comments="")
    return folder / "a.txt"


@pytest.mark.parametrize(
    "first",
    [
        RANDOM.permutation(40),
        np.sort(RANDOM.random(40)),
        SKIN,
        CLOUD / np.linalg.norm(CLOUD, axis=1, keepdims=True),
    ],
    ids=["ids", "times", "colours", "normals"],
)
def test_untitled_numbers_before_x_are_asked_about(tmp_path, first):
    path = saved_columns(tmp_path, first, CLOUD)
    with pytest.raises(OdinError, match=r"The columns are 1 \(.*--columns"):
        read_scan(path)
    np.testing.assert_array_equal(read_scan(path, "2,3,4" if first.ndim == 1 else "4, 5, 6").points, CLOUD)


@pytest.mark.parametrize("seed", range(40))
def test_titled_columns_in_any_order_and_spelling_are_read_right(tmp_path, seed):
    rng = np.random.default_rng(seed)
    axes = rng.choice(
        ["x y z", "PX PY PZ", "East North Elev", "Points:0 Points:1 Points:2", "pos_x pos_y pos_z"]
    )
    titled = dict(zip([*axes.split(), "R", "G", "B"], [*CLOUD.T, *SKIN.T], strict=True))
    titled |= {
        title: rng.normal(size=40) for title in rng.choice(["t", "id", "nx", "Normals:0", "intensity"], 3)
    }
    titles, separator = rng.permutation(list(titled)), rng.choice([",", ", ", ";", "\t", " ", "|"])
    rows = [[*map(str, row), *[""] * (seed % 2)] for row in zip(*map(titled.get, titles), strict=True)]
    scan = read_scan(saved(tmp_path, "a.txt", table(separator, [titles, *rows])))
    np.testing.assert_array_equal(np.hstack([scan.points, scan.colours]), np.hstack([CLOUD, SKIN / 255]))


@pytest.mark.parametrize("header", [",0,1,2", '"", "0", "1", "2",', "\t0\t1\t2", "V1,V2,V3,V4"])
def test_a_header_that_only_numbers_the_columns_is_no_point(tmp_path, header):
    rows = table("\t" if "\t" in header else ",", [[str(n), *map(str, row)] for n, row in enumerate(CLOUD)])
    np.testing.assert_array_equal(read_scan(saved(tmp_path, "a.csv", f"{header}\n{rows}")).points, CLOUD)


def test_an_intensity_is_told_from_the_colour_beside_it_or_asked_about(tmp_path):
    for extras in ([BYTES[:, 0], SKIN], [SKIN, BYTES[:, 0]], [SKIN, np.full(40, 255)]):
        np.testing.assert_array_equal(read_scan(saved_columns(tmp_path, CLOUD, *extras)).colours, SKIN / 255)
    with pytest.raises(OdinError, match="before the colour or after it"):
        read_scan(saved_columns(tmp_path, CLOUD, BYTES))


def test_columns_are_chosen_by_title_or_number(tmp_path):
    path = saved_columns(tmp_path, SKIN, CLOUD[:, ::-1], header="Rot Gruen Blau Hoch Nord Ost")
    scan = read_scan(path, "ost,Nord,4,1,2,BLAU")
    np.testing.assert_array_equal(np.hstack([scan.points, scan.colours]), np.hstack([CLOUD, SKIN / 255]))
    for wrong in ("ost,nord", "ost,nord,tief", "1,2,7", "0,1,2"):
        with pytest.raises(OdinError, match=r"not three or six .* 6 \(ost\)"):
            read_scan(path, wrong)


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared sample files")
def test_files_that_invite_a_misreading_give_the_clean_points():
    folder = SHARED / "faults"
    clean = np.loadtxt(folder / "clean.csv", delimiter=",", skiprows=1)
    refused = {"ids_with_a_gap.txt": "--columns", "thousands_mm.txt": "thousands separator"}
    paths = [path for path in folder.iterdir() if path.suffix not in (".md", ".npz")]
    assert len(paths) >= 14
    for path in paths:
        if path.name in refused:
            with pytest.raises(OdinError, match=refused[path.name]):
                read_scan(path)
            continue
        scan = read_scan(path)
        np.testing.assert_allclose(scan.points, clean[:, :3], atol=1e-4, err_msg=path.name)
        if path.stem in ("clean", "intensity_then_rgb", "float_colours"):
            np.testing.assert_allclose(scan.colours, clean[:, 3:] / 255, atol=0.001)


def test_a_long_table_skips_a_remark_and_names_a_bad_line_anywhere(tmp_path):
    rows = [f"{row / 2} 1 2\n" for row in range(10_000)]
    rows.insert(5000, "# the second station\n")
    assert read_scan(saved(tmp_path, "a.xyz", "".join(rows))).points[:, 0].tolist() == [
        *np.arange(0, 5000, 0.5)
    ]
    rows[9000] = "1 2\n"
    with pytest.raises(OdinError, match="Line 9,001"):
        read_scan(saved(tmp_path, "a.xyz", "".join(rows)))


def test_a_binary_ply_may_name_a_texture_in_any_language(tmp_path):
    ball, content = exported("ply")
    content = content.replace(b"element vertex", "comment TextureFile größe 像.png\nelement vertex".encode())
    np.testing.assert_allclose(read_scan(saved(tmp_path, "a.ply", content)).points, ball.vertices, atol=1e-6)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("name", "row"), [("a.xyz", "?"), ("a.obj", "v\t?"), ("a.stl", " vertex ?")])
def test_text_past_the_limit_is_refused_before_a_row_is_read(tmp_path, monkeypatch, name, row, line_end):
    monkeypatch.setattr(parts, "MAX_POINTS", 1000)
    with pytest.raises(OdinError, match="limit, 1,000"):
        read_scan(saved(tmp_path, name, (row + line_end) * 20_000))


@pytest.mark.parametrize("storage", ["binary", "binary_compressed"])
def test_binary_pcd_drops_the_pixels_that_saw_nothing(tmp_path, storage):
    points = np.concatenate([POINTS, np.full((61, 3), np.nan)])
    fields = [*points.T, np.resize(PACKED, 64)]
    body = np.rec.fromarrays(fields).tobytes()
    if storage == "binary_compressed":
        packed = lzf.compress(b"".join(field.tobytes() for field in fields))
        body = np.array([len(packed), len(body)], "<u4").tobytes() + packed
    scan = read_scan(saved(tmp_path, "a.pcd", pcd_header(storage, 64).encode() + body))
    np.testing.assert_array_equal(scan.points, POINTS)
    np.testing.assert_allclose(scan.colours, COLOURS / 255)


def test_obj_keeps_every_vertex_in_order_across_materials(tmp_path):
    text = "v 9 9 9\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nusemtl b\nf -4/1 -3/1 \\\n-2/1 -1/1\n"
    scan = read_scan(saved(tmp_path, "a.obj", text + "v 0 0 0\nusemtl a\nf 6//1 3//1 2//1\n"))
    assert scan.points[:, 0].tolist() == [9, 0, 1, 1, 0, 0]
    assert scan.faces.tolist() == [[1, 2, 3], [1, 3, 4], [5, 2, 1]]


def exported(kind):
    ball = trimesh.creation.icosphere(2)
    options = {"encoding": "ascii"} if kind == "ascii.ply" else {}
    content = ball.export(file_type={"ascii.ply": "ply", "ascii.stl": "stl_ascii"}.get(kind, kind), **options)
    return ball, content.encode() if isinstance(content, str) else content


MESH_KINDS = ["ply", "ascii.ply", "stl", "ascii.stl", "off", "glb"]


@pytest.mark.parametrize("kind", [*MESH_KINDS, "obj"])
def test_meshes_have_the_triangles_that_trimesh_wrote(tmp_path, kind):
    ball, content = exported(kind)
    scan = read_scan(saved(tmp_path, f"ball.{kind}", content))
    assert scan.points.dtype == np.float64
    np.testing.assert_allclose(scan.points[scan.faces], ball.triangles, atol=1e-6)


@pytest.mark.parametrize("share", [0.002, 0.02, 0.3, 0.9])
@pytest.mark.parametrize("kind", MESH_KINDS)
def test_cut_off_files_are_refused(tmp_path, kind, share):
    content = exported(kind)[1]
    with pytest.raises(OdinError, match="cut off"):
        read_scan(saved(tmp_path, f"ball.{kind}", content[: int(share * len(content))]))


def test_gltf_instances_stand_where_the_scene_puts_them_and_face_outwards(tmp_path):
    scene = trimesh.Scene()
    scene.add_geometry(trimesh.creation.box(), geom_name="box")
    mirrored = trimesh.transformations.translation_matrix([10, 0, 0]) @ np.diag([-2, 2, 2, 1])
    scene.graph.update("copy", matrix=mirrored, geometry="box")
    scan = read_scan(saved(tmp_path, "a.glb", scene.export(file_type="glb")))
    assert scan.points[:, 0].max() == 11
    assert trimesh.Trimesh(scan.points, scan.faces).volume == pytest.approx(1 + 8)


def test_a_written_cloud_keeps_survey_coordinates(tmp_path):
    write_cloud(tmp_path / "a.ply", POINTS, np.eye(3), COLOURS / 255)
    for points in (read_scan(tmp_path / "a.ply").points, trimesh.load(tmp_path / "a.ply").vertices):
        np.testing.assert_array_equal(points, POINTS)
    np.testing.assert_array_equal(trimesh.load(tmp_path / "a.ply").colors[:, :3], COLOURS)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.ply", "", "is empty"),
        ("a.fbx", "Kaydara", "unknown kind"),
        ("a.obj", "# nothing\n", "no points"),
        ("a.obj", "v 0 0 0\nf 1 2 3\n", "face refers"),
        ("a.xyz", "1 2 3\n4 5 6\n7 8", "Line 3"),
        ("a.csv", "x,y,z\n#N/A,2,3\n4,5,6\n", "Line 2"),
        ("a.csv", "1,2,3\n4,5,6,5\n", "Line 2"),
        ("a.csv", "n/a,2,3,40,50,60\n1,2,3,40,50,60\n", "Line 1"),
        ("a.csv", ",2,3,40,50,60\n1,2,3,40,50,60\n", "Line 1"),
        ("a.csv", "1,200.5;2;3;40;50;60\n", "Line 1"),
        ("a.csv", "1;2,200.5;3;40;50;60\n", "Line 1"),
        ("a.csv", "lat,lon,alt\n1,2,3\n", r"not name x, y and z.*1 \(lat\), 2 \(lon\), 3 \(alt\).*--columns"),
        ("a.txt", "time a b c\n0.5 1 2 3\n", "not name x, y and z"),
        ("a.csv", "x,y,z,x\n1,2,3,4\n", "once each"),
        ("a.txt", "Point ID X Y Z Scalar field\n1 2 3 4 5\n", "not name x, y and z"),
        ("a.csv", "x;y;z\n242;1.256;123\n", "thousands separator"),
        ("a.xyz", "1 2 nan\n", "NaN"),
        ("a.xyz", "1 2 3\n".encode("utf-16"), "UTF-8"),
        ("a.pts", "3\n1 2 3\n", "cut off"),
        ("a.pcd", pcd_header("binary") + "short", "cut off"),
        ("a.gltf", "{", "damaged"),
        ("a.gltf", '{"extensionsRequired": ["EXT_meshopt_compression"]}', "with meshopt"),
        ("a.gltf", json.dumps(TWICE_20_MILLION), "40,000,000 points; the limit"),
        ("a.ply", "ply\nformat ascii 1.0\nelement vertex 999999999\n", "limit"),
        ("a.pcd", pcd_header("binary", 999_999_999), "limit"),
        ("a.off", "OFF 999999999 0 0\n", "limit"),
        ("a.stl", bytes(80) + (99_999_999).to_bytes(4, "little"), "limit"),
    ],
)
def test_bad_files_are_refused_by_cause(tmp_path, name, content, cause):
    with pytest.raises(OdinError, match=cause):
        read_scan(saved(tmp_path, name, content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(OdinError, match=r"no file .*gone\.ply"):
        read_scan(tmp_path / "gone.ply")


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared sample files")
@pytest.mark.filterwarnings("ignore:.*without its texture")
@pytest.mark.parametrize(
    ("name", "points", "faces", "coloured"),
    [
        ("ascii_two_solids.stl", 96, 32, False),
        ("ball.off", 1900, 3796, False),
        ("binary_solid_header.STL", 4716, 1572, False),
        ("blender_ascii_normals.ply", 1966, 968, False),
        ("cloudcompare.xyz", 101, 0, True),
        ("cloudcompare_binary.ply", 3, 0, False),
        ("happly_big_endian.ply", 50, 80, False),
        ("intensity_rgb.pts", 19, 0, True),
        ("lidar_header.csv", 3000, 0, False),
        ("meshlab_ascii_textured.ply", 502, 1000, True),
        ("meshlab_binary_colours.ply", 845, 1610, True),
        ("negative_indices.obj", 8, 12, False),
        ("open3d_binary_cloud.ply", 3053, 0, True),
        ("pcl_ascii.pcd", 1771, 0, False),
        ("pcl_binary.pcd", 1000, 0, True),
        ("pcl_compressed.pcd", 13704, 0, True),
        ("splat_ascii.ply", 20, 0, True),
        ("spot_quads.obj", 2930, 5856, False),
        ("supersplat_compressed.ply", 64, 0, True),
    ],
)
def test_files_from_other_programs(name, points, faces, coloured):
    scan = read_scan(SHARED / "formats" / name)
    assert (len(scan.points), len(scan.faces), scan.colours is not None) == (points, faces, coloured)


@pytest.mark.parametrize("seed", range(12))
def test_obj_faces_read_the_same_however_their_corners_are_written(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("odin_engine.formats.obj.FACES_AT_ONCE", 3)
    rng, lines, wanted = np.random.default_rng(seed), [f"v {x} {x % 3} 0" for x in range(9)], []
    styles = rng.choice(["{}", "{}/7", "{}//7", "{}/7/8", "{}/7/", "{}//"], 1 + seed % 2)
    for size in rng.choice([3, 4, 6], 10, p=rng.dirichlet([0.3] * 3)):
        corners, style = rng.permutation(9)[:size], rng.choice(styles)
        lines.append("f " + " ".join(map(style.format, corners + (1 if rng.random() < 0.9 else -9))))
        wanted += [corners[[0, last - 1, last]] for last in range(2, size)]
    assert np.array_equal(read_scan(saved(tmp_path, "a.obj", "\n".join(lines))).faces, wanted)


def test_a_path_may_be_a_string(tmp_path):
    (tmp_path / "a.xyz").write_text("0 0 0\n1 2 3\n")
    assert read_scan(str(tmp_path / "a.xyz")).points[1].tolist() == [1, 2, 3]
