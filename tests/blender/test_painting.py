"""The image, UVs and materials that the rebuilt faces of a textured scan are given."""

import bpy
import numpy as np
import pytest
import trimesh

from .scenes import add_scan, run, select, values, world_points

SIZE, STRIPE_M = 1024, 0.01


def image_of(name, pixels, **settings):
    image = bpy.data.images.new(name, *pixels.shape[1::-1], **settings)
    image.pixels.foreach_set(np.dstack([pixels, np.ones(pixels.shape[:2])]).astype(np.float32).ravel())
    image.pack()
    return image


def pixels_of(image):
    return np.reshape(image.pixels[:], (*image.size, 4))[..., :3]


def feed(material, socket, image):
    nodes = material.node_tree.nodes
    node = nodes.new("ShaderNodeTexImage")
    node.image = image
    material.node_tree.links.new(node.outputs["Color"], nodes["Principled BSDF"].inputs[socket])


def image_in(material, socket="Base Color"):
    return material.node_tree.nodes["Principled BSDF"].inputs[socket].links[0].from_node.image


def shade(heights):
    return np.column_stack([0.3 + 0.2 * heights, 0.4 + 0 * heights, 0.7 - 0.2 * heights])


def textured_scan(engine, stripes=0.0, pages=1):
    """Its colour changes with height above its soles, and a triangle in every 101 is cut."""
    engine.cut_triangles, engine.rebuilds = list(range(0, 26_000, 101)), True
    scan = add_scan(engine.truth(fingers=True))
    mesh, points = scan.data, world_points(scan)
    uvs = (points - points.min(0))[values(mesh.loops, "vertex_index")][:, [0, 2]] / 2.5
    mesh.uv_layers[0].uv.foreach_set("vector", uvs.ravel())
    heights = 2.5 * (np.arange(SIZE) + 0.5) / SIZE
    column = shade(heights) + stripes * np.sin(2 * np.pi * heights / STRIPE_M)[:, None]
    for page in range(pages):
        material = bpy.data.materials.new(f"Page {page}")
        material.use_nodes = True
        feed(material, "Base Color", image_of("Atlas", np.repeat(column[:, None], 8, 1)))
        mesh.materials.append(material)
    mesh.polygons.foreach_set("material_index", np.arange(len(mesh.polygons)) * pages // len(mesh.polygons))
    return scan


def painted(copy, soles):
    """At points all over the rebuilt faces, how far the image is from the colour for that height."""
    flags = values(copy.data.attributes["odin_rebuilt"].data, "value")
    faces = [face for face, flag in zip(copy.data.polygons, flags, strict=True) if flag]
    (slot,) = {face.material_index for face in faces}
    pixels, loops = pixels_of(image_in(copy.data.materials[slot])), [face.loop_indices for face in faces]
    shares = np.random.default_rng(0).dirichlet((1, 1, 1), 20)
    uvs = values(copy.data.uv_layers[0].uv, "vector")[loops]
    places = shares @ world_points(copy)[values(copy.data.loops, "vertex_index")[loops]]
    columns, rows = (len(pixels) * shares @ uvs).astype(int).reshape(-1, 2).T
    return pixels[rows, columns] - shade(places[..., 2].ravel() - soles)


def test_rebuilt_faces_continue_the_colours_in_one_image_and_the_scans_look_is_untouched(engine):
    scan = textured_scan(engine, pages=3)
    pages = scan.data.materials[:]
    for page in pages:
        feed(page, "Roughness", image_of("Rough", np.full((4, 4, 3), 0.6), is_data=True))
    before = [(image_in(page), image_in(page).packed_file.data) for page in pages]
    copy = run("rig_scan")
    assert np.abs(painted(copy, world_points(scan)[:, 2].min())).max() < 0.02
    assert copy.data.materials[:-1] == pages == scan.data.materials[:]
    assert [(image_in(page), image_in(page).packed_file.data) for page in pages] == before
    rough = image_in(copy.data.materials[-1], "Roughness")
    assert rough.colorspace_settings.is_data
    assert pixels_of(rough) == pytest.approx(0.6, abs=0.01)
    copy.data.calc_tangents()
    assert np.linalg.norm(values(copy.data.loops, "tangent")[-9:], axis=1) == pytest.approx(1, abs=1e-3)


def test_rebuilt_faces_wear_the_pattern_of_the_cloth_around_them(engine, add_on, monkeypatch):
    scan = textured_scan(engine, stripes=0.06)
    soles = world_points(scan)[:, 2].min()
    striped = painted(run("rig_scan"), soles).reshape(-1, 20, 3)
    monkeypatch.setattr(add_on.scene.swatches, "_MOST_BLOTCH", 0)
    plain = painted(run("rebind") and bpy.data.objects["Scan Rigged"], soles).reshape(-1, 20, 3)
    # Its hue changes from head to foot, and the pattern fades where the hue is not the swatch's.
    assert 0.03 < np.quantile(np.abs(striped - plain), 0.9) < 0.07


def test_the_painted_image_is_exported(engine, tmp_path):
    textured_scan(engine)
    image = image_in(run("rig_scan").data.materials[-1])
    run("export_character", filepath=str(tmp_path / "hero.glb"))
    meshes = trimesh.load(tmp_path / "hero.glb").geometry.values()
    (patches,) = (mesh for mesh in meshes if mesh.visual.material.name == "Scan Rebuilt")
    assert len(patches.faces) == 3 * len(engine.cut_triangles)
    written = np.array(patches.visual.material.baseColorTexture)[::-1, :, :3] / 255
    assert written == pytest.approx(pixels_of(image), abs=1e-3)


@pytest.mark.parametrize("edit", [None, "slot", "stroke", "roughness"])
def test_a_refit_paints_anew_and_keeps_what_the_user_did(engine, edit):
    scan = textured_scan(engine)
    copy = run("rig_scan")
    made, own = copy.data.materials[-1], bpy.data.materials.new("Own")
    if edit == "slot":
        copy.data.materials.append(own)
    elif edit == "stroke":
        image_in(made).pixels[0] = 0
    elif edit == "roughness":
        made.node_tree.nodes["Principled BSDF"].inputs["Roughness"].default_value = 0.1
    engine.cut_triangles = engine.cut_triangles[::2]
    select(copy)
    run("rebind")
    assert np.abs(painted(copy, world_points(scan)[:, 2].min())).max() < 0.02
    assert (own in copy.data.materials[:]) == (edit == "slot")
    kept = bpy.data.objects.get("Scan Rigged Edited")
    assert bool(kept and made in kept.data.materials[:]) == (edit in ("stroke", "roughness"))


@pytest.mark.parametrize("seed", range(3))
def test_charts_neither_overlap_nor_turn_over(add_on, seed):
    charts, rng = add_on.scene.charts, np.random.default_rng(seed)
    ball = trimesh.creation.icosphere(3)
    points = ball.vertices * rng.uniform(0.1, 1, 3) * rng.normal(1, 0.01, (len(ball.vertices), 1))
    faces = ball.faces[rng.random(len(ball.faces)) < 0.8]
    ways = charts.chart_ways(points, faces)
    corners, size = charts.pack(faces, ways, charts.seen_from(ways, points[faces]), 0.01, 512)
    areas = np.linalg.det(corners[:, 1:] - corners[:, :1]) / 2
    texels = charts.covered(corners, size)
    assert (areas.min() > 0, corners.min() > 0, corners.max() < size) == (True, True, True)
    assert len(np.unique(size * texels.rows + texels.columns)) == pytest.approx(areas.sum(), rel=0.01)
    assert texels.blend(corners) == pytest.approx(
        np.column_stack([texels.columns, texels.rows]) + 0.5, abs=0.01
    )
