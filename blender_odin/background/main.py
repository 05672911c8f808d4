"""The script that the second Blender runs. It reports as the worker does, for `engine/events.py` to read."""

import json
import os
import sys
import traceback
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import bpy

PACKAGE = "odin"


def send(folder: Path, **event: object) -> None:
    with (folder / "events.jsonl").open("a") as events:
        print(json.dumps(event), file=events)


def main(folder: Path) -> None:
    spec = spec_from_file_location(PACKAGE, Path(__file__).parents[1] / "__init__.py")
    # Its modules can then be imported, though the extension is not enabled here.
    sys.modules[PACKAGE] = module_from_spec(spec)
    order = json.loads((folder / "order.json").read_text())
    task = getattr(import_module(PACKAGE + order["module"]), order["function"])
    import_module(f"{PACKAGE}.background.scenes").receive_scene(folder)
    for progress in task(bpy.context, folder, **order["options"]):
        send(folder, stage=progress.stage, share=float(progress.share))


if __name__ == "__main__":
    job_folder = Path(sys.argv[-1])
    try:
        main(job_folder)
        send(job_folder, done=True)
    except Exception as error:
        if type(error).__name__ == "UserError":
            send(job_folder, error=str(error))
        else:
            trace = traceback.format_exc()
            send(job_folder, error=trace.strip().splitlines()[-1], traceback=trace)
    finally:
        # Tidying up would take as long as loading did.
        os._exit(0)
