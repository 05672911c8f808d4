"""Having a function called in the second Blender, on a scene that was saved for it."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bpy

from ..engine.child import Child
from ..engine.events import Events
from ..engine.settings import ADD_ON
from ..work import Progress, Work

SCRIPT = Path(__file__).with_name("main.py")


def in_background(task: Callable[..., Work[None]], folder: Path, **options: Any) -> Work[None]:
    """Run `task(context, folder, **options)` on the scene that `send_scene` put in the folder."""
    order = {"module": task.__module__.removeprefix(ADD_ON), "function": task.__name__, "options": options}
    (folder / "order.json").write_text(json.dumps(order))
    blender = start(folder)
    try:
        events = Events(blender, folder, "Starting a second Blender")
        while True:
            yield Progress(events.stage, events.share, waiting=True)
            if events.poll():
                return
    finally:
        blender.stop()


def start(folder: Path) -> Child:
    # Blender as a Python module has no program of its own.
    blender = bpy.app.binary_path
    program = (
        [blender, "--background", "--factory-startup", "--python"] if blender else [sys.executable, "-P"]
    )
    # With the user's folders, a factory start-up would remove the wheels of extensions that it sees as off.
    own_folders = (
        "BLENDER_USER_RESOURCES",
        "BLENDER_USER_EXTENSIONS",
        "BLENDER_USER_CONFIG",
        "TMPDIR",
        "TEMP",
    )
    environment = os.environ | dict.fromkeys(own_folders, str(folder))
    return Child("The second Blender", [*program, str(SCRIPT), "--", str(folder)], environment)
