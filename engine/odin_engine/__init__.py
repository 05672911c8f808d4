"""Register, resample and rig scans of people.

Each name is imported when it is first used, because torch takes seconds to load.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from odin_engine.errors import OdinError as OdinError
    from odin_engine.errors import OdinWarning as OdinWarning
    from odin_engine.formats.scans import read_scan as read_scan
    from odin_engine.pipeline.batches import register_many as register_many
    from odin_engine.pipeline.method import refine as refine
    from odin_engine.pipeline.method import register as register
    from odin_engine.pipeline.sequences import register_sequence as register_sequence
    from odin_engine.pipeline.stored import bind as bind
    from odin_engine.resampling.options import ResampleOptions as ResampleOptions
    from odin_engine.resampling.pipeline import resample as resample
    from odin_engine.sample import sample_scan as sample_scan
    from odin_engine.scan import Scan as Scan
    from odin_engine.schema.binding import Marks as Marks
    from odin_engine.schema.options import Options as Options
    from odin_engine.schema.options import Pin as Pin
    from odin_engine.schema.results import Registration as Registration

if folder := os.getenv("ODIN_DLL_FOLDER"):
    # Blender's Visual C++ runtime, on a Windows that has none. It must be found before any library loads.
    os.add_dll_directory(folder)  # type: ignore[attr-defined, unused-ignore]

MODULES = {
    "Marks": "schema.binding",
    "OdinError": "errors",
    "OdinWarning": "errors",
    "Options": "schema.options",
    "Pin": "schema.options",
    "Registration": "schema.results",
    "ResampleOptions": "resampling.options",
    "Scan": "scan",
    "bind": "pipeline.stored",
    "read_scan": "formats.scans",
    "refine": "pipeline.method",
    "register": "pipeline.method",
    "register_many": "pipeline.batches",
    "register_sequence": "pipeline.sequences",
    "resample": "resampling.pipeline",
    "sample_scan": "sample",
}


def __getattr__(name: str) -> Any:
    if name not in MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{MODULES[name]}"), name)
