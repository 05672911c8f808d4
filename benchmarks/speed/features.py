"""What is timed, and on what."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Feature:
    """Its operator and its API call are the functions of the same name in `operators.py` and `api.py`."""

    kind: str
    """Of input: a function in `inputs.py`."""
    sizes: tuple[int, ...]
    unit: str
    routes: tuple[str, ...] = ("operator",)
    command: tuple[str, ...] = ()


MESHES, CLOUDS, FRAMES = (20_000, 1_000_000), (10_000, 50_000), (100, 10_000)
EXPORTED, SCANS = (20_000, 100_000), (3, 16)
EVERYWHERE = ("operator", "command", "api")
FEATURES = {
    "register": Feature("mesh", MESHES, "vertices", EVERYWHERE, ("register",)),
    "fast": Feature("mesh", MESHES[:1], "vertices", ("api",)),
    "best": Feature("mesh", MESHES[:1], "vertices", ("api",)),
    "batch": Feature("frames", SCANS, "scans", ("command", "api"), ("register",)),
    "refine": Feature("mesh", MESHES, "vertices", ("operator", "api")),
    "rig": Feature("mesh", MESHES, "vertices", EVERYWHERE, ("register", "--skin")),
    "rig_medium": Feature("mesh", (20_000, 100_000), "vertices"),
    "rig_textured": Feature("mesh", MESHES, "vertices"),
    "rebind": Feature("rigged", MESHES, "vertices"),
    "sequence": Feature("frames", SCANS, "scans", EVERYWHERE, ("register", "--sequence")),
    "resample": Feature("cloud", CLOUDS, "points", EVERYWHERE, ("resample",)),
    "read": Feature("mesh", MESHES, "vertices", ("operator", "api")),
    "load_result": Feature("result", MESHES, "vertices"),
    "hypothesis": Feature("mesh", MESHES[:1], "vertices"),
    "bake": Feature("rigged", MESHES, "vertices"),
    "game_character": Feature("rigged", EXPORTED, "vertices"),
    "export_fbx": Feature("rigged", EXPORTED, "vertices"),
    "export_gltf": Feature("rigged", EXPORTED, "vertices"),
    "controls": Feature("rigged", MESHES, "vertices"),
    "pose": Feature("rigged", MESHES, "vertices"),
    "naturalise": Feature("rigged", MESHES[:1], "vertices"),
    "first_shape": Feature("rigged", MESHES, "vertices"),
    "next_shape": Feature("rigged", MESHES, "vertices"),
    "measure": Feature("rigged", MESHES[:1], "vertices"),
    "import_amass": Feature("amass", FRAMES, "frames"),
    "import_bvh": Feature("bvh", FRAMES, "frames"),
    "retarget": Feature("amass", FRAMES, "frames"),
    "lock_contacts": Feature("amass", FRAMES, "frames"),
    "bake_action": Feature("amass", FRAMES, "frames"),
    "export_motion": Feature("amass", FRAMES, "frames"),
    "play": Feature("amass", (240,), "frames"),
}
SCALING_SIZES = (100_000, 1_000_000, 10_000_000)
SCALING = {
    "Read and register a cloud": ("register", "cloud"),
    "Read and register a mesh": ("register", "mesh"),
    "Read, register and skin a mesh": ("rig", "mesh"),
}
RESAMPLING_SIZES = (10_000, 100_000, 1_000_000)
RESAMPLING = {"Read and denoise a cloud": ("resample", "cloud")}
