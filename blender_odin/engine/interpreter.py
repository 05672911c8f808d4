"""The Python that runs the engine, and where it finds its libraries."""

import os
import sys
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

import bpy

from ..errors import UserError
from .child import Child
from .cuda_store import installed_build

CPP_RUNTIME = ("vcruntime140.dll", "vcruntime140_1.dll", "msvcp140.dll")


@dataclass(frozen=True)
class Interpreter:
    program: str
    libraries: tuple[Path, ...] = ()
    """Searched before the program's own. The user's Python gets none."""

    def preferring(self, folder: Path) -> "Interpreter":
        return replace(self, libraries=(folder, *self.libraries))

    def environment(self) -> dict[str, str]:
        if self.libraries:
            path = os.pathsep.join(map(str, self.libraries))
            return {**os.environ, "PYTHONPATH": path, "PYTHONNOUSERSITE": "1"} | borrowed_cpp_runtime()
        # These would point the user's Python at Blender's libraries.
        return {key: value for key, value in os.environ.items() if key not in ("PYTHONHOME", "PYTHONPATH")}

    def start(self, module: str, *arguments: str) -> Child:
        return Child("The engine", [self.program, "-P", "-m", module, *arguments], self.environment())


def borrowed_cpp_runtime() -> dict[str, str]:
    """On Windows, Blender has a Visual C++ runtime in a folder where only blender.exe looks.

    Windows' own is preferred, because Blender's may be older than the one that PyTorch was built with.
    """
    folder, system = (
        Path(bpy.app.binary_path).parent / "blender.crt",
        Path(os.getenv("SYSTEMROOT", ""), "System32"),
    )
    if not folder.is_dir() or all((system / name).exists() for name in CPP_RUNTIME):
        return {}
    # PATH serves python.exe itself. Python ignores it for modules, so the engine adds the folder for those.
    return {"PATH": f"{folder}{os.pathsep}{os.getenv('PATH', '')}", "ODIN_DLL_FOLDER": str(folder)}


def bundled_interpreter() -> Interpreter:
    """Blender's Python, pointed at the folder where Blender unpacked the extension's wheels."""
    spec = find_spec("odin_engine")
    if spec is None or spec.origin is None:
        raise UserError("The engine is missing. Reinstall ODin, or set Engine Python in its preferences.")
    return Interpreter(sys.executable, (Path(spec.origin).parent.parent,))


def interpreter_for(engine_python: str) -> Interpreter:
    if engine_python:
        return Interpreter(bpy.path.abspath(engine_python))
    bundled, cuda_build = bundled_interpreter(), installed_build()
    return bundled.preferring(cuda_build) if cuda_build else bundled
