"""Export Character takes all of the user's character, and nothing else, and harms no other file."""

import sys
from urllib.parse import unquote

import bpy
import numpy as np
import pytest
import trimesh

from build_support.scratch_blender import empty_scene, import_scan

from .animated import make_rig, rigged_scan
from .clicks import Click
from .looks import textured
from .readers import read_fbx, valid_gltf
from .scenes import MM, add_mesh, body_of, paint, run, select, world_points
from .test_export import gap
from .test_export_targets import add_clip

TRIANGLE = [(0, 0, 1.8), (0.2, 0, 1.8), (0, 0.1, 2)], [(0, 1, 2)]


def test_all_that_moves_with_the_rig_is_exported_and_still_moves_with_it(add_on, tmp_path):
    rig = make_rig(add_on, skin=True, options={"keep_volume": False})
    hat, feather, glove, torch, badge, base, hidden, _ = (
        add_mesh(name, *TRIANGLE)
        for name in ("Hat", "Feather", "Glove", "Torch", "Badge", "Base", "Off", "Tree")
    )
    for each in (hat, hidden):
        each.parent, each.parent_type, each.parent_bone = rig, "BONE", "head"
    hidden.hide_set(True)
    feather.parent, feather.scale, base.parent = hat, (-1, 2, 1), rig
    glove.modifiers.new("Armature", "ARMATURE").object = rig
    glove.vertex_groups.new(name="left_wrist").add([0, 1], 0.5, "REPLACE")
    holding = torch.constraints.new("CHILD_OF")
    holding.target, holding.subtarget = rig, "right_wrist"
    bpy.ops.object.text_add()
    label = bpy.context.object
    label.parent = badge
    badge.parent, badge.parent_type, badge.parent_bone = rig, "BONE", "spine3"
    add_clip(rig, "bow", "spine1")
    bpy.context.scene.frame_set(13)
    parts = (hat, feather, glove, torch, badge, base, rigged_scan(rig))
    expected = {each.name: world_points(each) - rig.location for each in parts}
    select(rig)
    run("export_character", filepath=str(tmp_path / "hero.glb"))

    valid_gltf(tmp_path / "hero.glb")
    empty_scene()
    import_scan(tmp_path / "hero.glb")
    bpy.context.scene.frame_set(12)
    found = {each.name: world_points(each) for each in bpy.data.objects["Armature"].children}
    assert set(found) == {*expected, "Text"}
    for name, points in expected.items():
        assert gap(found[name], points) < 0.2 * MM, name


def test_the_users_shape_keys_become_morph_targets_and_odins_do_not(add_on, tmp_path):
    rig = make_rig(add_on, skin=True)
    body = body_of(rig)
    body.hide_set(False)
    rigged_scan(rig).hide_set(True)
    smile = body.shape_key_add(name="Smile", from_mix=False)
    smile.points[0].co.z += 0.02
    smile.value = 0.25
    body.modifiers.new("Triangles", "TRIANGULATE")
    for name in ("hero.glb", "hero.fbx"):
        run("export_character", filepath=str(tmp_path / name))
    assert read_fbx(tmp_path / "hero.fbx").meshes["Scan Body"]["morphs"] == ["Smile"]
    file = valid_gltf(tmp_path / "hero.glb")
    (mesh,) = file["meshes"]
    assert (mesh["extras"]["targetNames"], mesh["weights"]) == (["Smile"], [0.25])
    shifts = file["accessors"][mesh["primitives"][0]["targets"][0]["POSITION"]]
    assert shifts["max"] == pytest.approx((0, 0.02, 0), abs=1e-5)


def test_a_second_gltf_leaves_the_first_ones_images_and_the_users_own(add_on, tmp_path):
    body, images = body_of(make_rig(add_on)), {}
    for name, colour in (("first", (1, 0, 0)), ("second", (0, 0, 1))):
        body.active_material = textured(tmp_path / "texture.png", colour)
        own = (tmp_path / "texture.png").stat().st_mtime_ns
        run("export_character", filepath=str(tmp_path / f"{name}.gltf"))
        assert (tmp_path / "texture.png").stat().st_mtime_ns == own
        images[name] = (tmp_path / "texture.png").read_bytes()
    for name, content in images.items():
        (image,) = valid_gltf(tmp_path / f"{name}.gltf")["images"]
        assert (tmp_path / unquote(image["uri"])).read_bytes() == content


def test_vertex_colours_tint_only_the_faces_that_they_colour_in_blender(add_on, tmp_path):
    rig = make_rig(add_on, skin=True)
    scan, hat = rigged_scan(rig), add_mesh("Hat", [*TRIANGLE[0], (0, -1, 2)], [(0, 1, 2), (0, 3, 1)])
    hat.parent = rig
    for each in (scan, hat):
        paint(each, np.full((len(each.data.vertices), 3), 0.2))
    scan.active_material = textured(tmp_path / "skin.png", (1, 0, 0))
    hat.data.uv_layers.new()
    for material in (scan.active_material, None):
        hat.data.materials.append(material)
    hat.data.polygons[1].material_index = 1
    select(rig)
    run("export_character", filepath=str(tmp_path / "hero.glb"))
    valid_gltf(tmp_path / "hero.glb")
    tints = {}
    for name, mesh in trimesh.load(tmp_path / "hero.glb").geometry.items():
        colours = mesh.visual.vertex_attributes.get("color", np.ones(3))
        tint = colours[..., :3].mean() / (np.iinfo(colours.dtype).max if colours.dtype.kind == "u" else 1)
        tints[name[:3], mesh.visual.material.baseColorTexture is not None] = tint
    assert tints == pytest.approx({("Sca", True): 1, ("Hat", True): 1, ("Hat", False): 0.2}, abs=0.01)


def test_an_fbx_holds_each_image_and_names_no_folder(add_on, tmp_path):
    body = body_of(make_rig(add_on))
    body.data.materials.clear()
    for folder, colour in (("coat", (1, 0, 0)), ("skin", (0, 0, 1))):
        (tmp_path / folder).mkdir()
        body.data.materials.append(textured(tmp_path / folder / "texture.png", colour))
    body.data.polygons[0].material_index = 1
    tree = body.data.materials[1].node_tree
    unlit = tree.nodes.new("ShaderNodeEmission")
    tree.links.new(tree.nodes["Image Texture"].outputs[0], unlit.inputs[0])
    tree.links.new(unlit.outputs[0], tree.nodes["Material Output"].inputs[0])
    run("export_character", filepath=str(tmp_path / "hero.fbx"))
    images = read_fbx(tmp_path / "hero.fbx").images
    assert len(images) == 2 and all(images.values())
    content = (tmp_path / "hero.fbx").read_bytes()
    for folder in (tmp_path, add_on.engine.folders.jobs_folder()):
        assert str(folder).encode() not in content
    assert b".odin-" not in content


def test_what_cannot_be_exported_is_named(add_on, tmp_path):
    rig = make_rig(add_on)
    body_of(rig).active_material = textured(tmp_path / "lost.png", (1, 0, 0))
    (tmp_path / "lost.png").unlink()
    add_mesh("Sparks", TRIANGLE[0]).parent = rig
    select(rig)
    clicked = Click("export_character", filepath=str(tmp_path / "hero.glb"))
    assert clicked.finish() == {"FINISHED"}
    assert '"Sparks" has no faces' in clicked.said() and '"lost.png" is missing' in clicked.said()
    assert "images" not in valid_gltf(tmp_path / "hero.glb")


@pytest.mark.skipif(sys.platform == "win32", reason="modes stand in for Windows's inherited permissions")
def test_files_are_written_in_a_folder_with_ordinary_permissions(add_on, tmp_path):
    (tmp_path / "ordinary").mkdir()
    with add_on.exporting.files.written_whole(tmp_path / "hero.glb") as unfinished:
        assert unfinished.parent.stat().st_mode == (tmp_path / "ordinary").stat().st_mode
