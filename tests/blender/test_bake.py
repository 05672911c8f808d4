import bpy
import numpy as np
import pytest
import trimesh
from mathutils import Matrix, Vector

from .clicks import Click
from .looks import textured
from .scenes import add_mesh, add_scan, body_of, clear_pose, contents, paint, run, select, values


def colours_of(points):
    return 0.5 + 0.4 * np.sin(3 * points)


def srgb(linear):
    return 1.055 * linear ** (1 / 2.4) - 0.055


def baked_at_faces(body, socket="Base Color"):
    """The texel at the middle of each face, through the mesh's own material and UVs."""
    node = body.active_material.node_tree.nodes["Principled BSDF"].inputs[socket].links[0].from_node
    image = (node.inputs["Color"].links[0].from_node if socket == "Normal" else node).image
    assert image.packed_file
    size = image.size[0]
    uvs = values(body.data.uv_layers[0].uv, "vector").reshape(len(body.data.polygons), -1, 2).mean(1)
    columns, rows = (uvs * size).astype(int).T
    return np.array(image.pixels[:]).reshape(size, size, 4)[rows, columns, :3]


@pytest.mark.parametrize("kind", ["mesh", "cloud"])
def test_vertex_colours_land_on_the_body_however_it_and_the_scan_are_placed_now(engine, kind):
    truth = engine.truth()
    scan = add_scan(truth) if kind == "mesh" else add_mesh("Cloud", truth.vertices)
    paint(scan, colours_of(truth.vertices))
    rig = run("register_scan")
    clear_pose(rig)
    rig.location.x += 2
    if kind == "mesh":
        rig.scale = (0.5,) * 3
        select(rig, body_of(rig))
        bpy.ops.object.transform_apply()
    scan.location.y += 0.1
    before = contents()
    run("bake_colours", resolution=256)
    centres = truth.vertices[values(body_of(rig).data.polygons, "vertices")].mean(1)
    errors = np.abs(baked_at_faces(body_of(rig)) - srgb(colours_of(centres))).max(1)
    assert np.quantile(errors, 0.9) < 0.03
    assert len(contents() - before) == 4
    assert baked_at_faces(body_of(rig), "Roughness").min() > 0.75


@pytest.mark.parametrize("shader", ["metal", "unlit"])
def test_a_texture_is_baked_even_where_it_has_no_diffuse_colour(engine, shader):
    image, material = bpy.data.images.new("Photo", 4, 4), bpy.data.materials.new("Photo")
    image.pixels = [0.8, 0.4, 0.2, 1] * 16
    material.use_nodes = True
    nodes, links = material.node_tree.nodes, material.node_tree.links
    texture = nodes.new("ShaderNodeTexImage")
    texture.image = image
    nodes["Principled BSDF"].inputs["Metallic"].default_value = 1
    surface = nodes["Principled BSDF"] if shader == "metal" else nodes.new("ShaderNodeEmission")
    links.new(texture.outputs[0], surface.inputs[0])
    links.new(surface.outputs[0], nodes["Material Output"].inputs[0])
    add_scan(engine.truth()).data.materials.append(material)
    rig, count = run("register_scan"), len(nodes)
    run("bake_colours", resolution=64)
    assert np.abs(baked_at_faces(body_of(rig)) - (0.8, 0.4, 0.2)).max() < 0.01
    assert len(nodes) == count


def test_the_outermost_layer_gives_the_colour(engine):
    skin, coat = add_scan(engine.truth()), add_scan(engine.truth(), "Coat")
    coat.modifiers.new("Looser", "DISPLACE").strength = 0.01
    for layer, colour in ((skin, (1, 0, 0)), (coat, (0, 0, 1))):
        paint(layer, np.tile(colour, (len(layer.data.vertices), 1)))
    select(skin, coat)
    rig = run("register_scan")
    run("bake_colours", resolution=128)
    body = body_of(rig)
    assert np.average(baked_at_faces(body)[:, 2], weights=values(body.data.polygons, "area")) > 0.9


def test_a_scan_whose_points_were_moved_is_refused_but_not_one_whose_transform_was_applied(engine):
    scan = add_scan(engine.truth())
    rig = run("register_scan")
    scan.data.transform(scan.matrix_world)
    scan.location = (0, 0, 0)
    run("bake_colours", resolution=64)
    earlier = body_of(rig).active_material
    run("bake_colours", resolution=64)
    assert earlier.users
    scan.data.transform(Matrix.Translation((0, 0.1, 0)))
    before = contents()
    with pytest.raises(RuntimeError, match="no longer lies on the fitted body"):
        run("bake_colours", resolution=64)
    assert contents() == before


def test_a_missing_texture_is_refused_by_name_unless_nothing_uses_it(engine, tmp_path):
    material = add_scan(engine.truth()).active_material = textured(tmp_path / "coat.png", (1, 0, 0))
    (tmp_path / "coat.png").unlink()
    run("register_scan")
    before = contents()
    with pytest.raises(RuntimeError, match=r'"coat\.png" is missing'):
        run("bake_colours", resolution=64)
    assert contents() == before
    material.node_tree.links.remove(material.node_tree.nodes["Image Texture"].outputs[0].links[0])
    run("bake_colours", resolution=64)


def test_normals_and_roughness_are_baked_through_a_node_group(engine, tmp_path):
    scan = add_scan(engine.truth())
    group = bpy.data.node_groups.new("Cloth", "ShaderNodeTree")
    group.interface.new_socket("Shader", in_out="OUTPUT", socket_type="NodeSocketShader")
    shader, rough, bumps, output = (
        group.nodes.new(kind)
        for kind in ("ShaderNodeBsdfPrincipled", "ShaderNodeValue", "ShaderNodeNormalMap", "NodeGroupOutput")
    )
    rough.outputs[0].default_value, bumps.inputs["Color"].default_value = 0.3, (0.8, 0.5, 0.9, 1)
    group.links.new(rough.outputs[0], shader.inputs["Roughness"])
    group.links.new(bumps.outputs[0], shader.inputs["Normal"])
    group.links.new(shader.outputs[0], output.inputs[0])
    scan.active_material = textured(tmp_path / "unused.png", (1, 0, 0))
    tree = scan.active_material.node_tree
    node = tree.nodes.new("ShaderNodeGroup")
    node.node_tree = group
    tree.links.new(node.outputs[0], tree.nodes["Material Output"].inputs[0])
    body = body_of(run("register_scan"))
    run("bake_colours", resolution=128)
    assert np.median(baked_at_faces(body, "Normal"), axis=0) == pytest.approx((0.8, 0.5, 0.9), abs=0.02)
    assert baked_at_faces(body, "Roughness") == pytest.approx(0.3, abs=0.01)


def test_splats_show_the_surface_and_the_colour_that_they_blend_to(add_on):
    """A red ball of flat splats, with bright ones hidden inside and faint ones all over."""
    ways = trimesh.creation.icosphere(4).vertices
    flat = np.array([Vector(way).to_track_quat("Z") for way in ways])
    count = len(ways)
    mesh = add_mesh("Ball", np.vstack([10 * ways, 9 * ways, 10.1 * ways])).data
    paint(bpy.data.objects["Ball"], np.repeat([(1, 0, 0), (1, 1, 1), (1, 1, 1)], count, axis=0))
    splats = {
        "splat_log_scales": np.log(np.tile((0.6, 0.6, 0.02), (3 * count, 1))),
        "splat_rotations": np.tile(flat, (3, 1)),
        "splat_opacity_logits": np.repeat([4.0, 4, -6], count),
        "splat_harmonics": np.zeros((3 * count, 1, 3)),
    }
    add_on.scene.splats.add_splats(mesh, splats)
    cloud = add_on.work.complete(add_on.baking.clouds.read_cloud([(mesh, np.diag([0.01, 0.01, 0.01, 1]))]))
    assert np.quantile(np.abs(np.linalg.norm(cloud.points, axis=1) - 0.1), 0.95) < 0.003
    assert np.quantile(np.abs(cloud.colours_at(0.1 * ways) - (1, 0, 0)).max(axis=1), 0.95) < 0.1


def test_a_click_shows_the_baked_body_alone_and_a_half_width_bake_fills_the_whole_map(engine):
    truth = engine.truth(fingers=True)
    paint(add_scan(truth), colours_of(truth.vertices))
    body = body_of(run("rig_scan").parent)
    Click("bake_colours", resolution=1024).finish()
    assert [each for each in bpy.data.objects if each.type == "MESH" and each.visible_get()] == [body]
    assert bpy.context.active_object == body
    assert {image.size[:] for image in bpy.data.images} == {(1024, 1024)}
    centres = truth.vertices[values(body.data.polygons, "vertices")].mean(1)
    assert np.quantile(np.abs(baked_at_faces(body) - srgb(colours_of(centres))).max(1), 0.9) < 0.03


def test_what_rig_scan_rebuilt_is_baked_unless_the_scan_is_selected(engine):
    engine.cut_triangles, engine.rebuilds = [0], True
    scan = add_scan(engine.truth(fingers=True))
    paint(scan, np.tile((1, 0, 0), (len(scan.data.vertices), 1)))
    rigged = run("rig_scan")
    rigged.data.color_attributes[0].data.foreach_set("color", [0, 0, 1, 1] * len(rigged.data.vertices))
    for selected, colour in (([], (0, 0, 1)), ([scan], (1, 0, 0))):
        select(rigged.parent, *selected)
        run("bake_colours", resolution=64)
        assert np.median(baked_at_faces(body_of(rigged.parent)), axis=0) == pytest.approx(colour, abs=0.01)
