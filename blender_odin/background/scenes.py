"""Taking a scene to the second Blender, with the strokes that its images have not saved."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Scene

from ..errors import UserError
from ..scene.materials import images_in

SENT = "odin_sent"


def send_scene(scene: Scene, folder: Path) -> None:
    slots = (slot for each in scene.objects for slot in each.material_slots if slot.material)
    images = {image for slot in slots for image in images_in(slot.material.node_tree)}
    painted: list[Any] = [image for image in images if image.is_dirty]
    for index, image in enumerate(painted):
        if image.source == "TILED":
            raise UserError(f'Save the image "{image.name}" first.')
        pixels = np.empty((image.size[1], image.size[0], image.channels), np.float32)
        image.pixels.foreach_get(pixels.ravel())
        np.savez(folder / f"image{index}.npz", name=image.name_full, pixels=pixels)
    scene[SENT] = True
    bpy.data.libraries.write(str(folder / "scene.blend"), {scene}, path_remap="ABSOLUTE")


def receive_scene(folder: Path) -> None:
    bpy.ops.wm.open_mainfile(filepath=str(folder / "scene.blend"), load_ui=False, use_scripts=False)
    # A material's driver can bring another scene along.
    for scene in [scene for scene in bpy.data.scenes if not scene.get(SENT)]:
        bpy.data.scenes.remove(scene)
    images: dict[str, Any] = {image.name_full: image for image in bpy.data.images}
    for path in folder.glob("image*.npz"):
        with np.load(path) as saved:
            image, pixels = images[str(saved["name"])], saved["pixels"]
        image.scale(pixels.shape[1], pixels.shape[0])
        image.pixels.foreach_set(pixels.ravel())
        image.pack()
