"""How fast motion is imported, played and exported in Blender.

    python -m benchmarks.animation_speed

Times are on the clock, worker included, so run it on an idle machine.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import bpy
import numpy as np

from build_support.scratch_blender import MODULE, run_with_extension
from tests.blender.animated import make_rig, save_clip
from tests.blender.bvh_samples import bvh_text

FRAMES, PLAYED, RATE = 10_000, 240, 24


def timed(action: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and seconds of Blender's own processor time."""
    started = time.perf_counter(), time.process_time()
    action()
    return time.perf_counter() - started[0], time.process_time() - started[1]


def report(name: str, action: Callable[[], object]) -> None:
    print("{:<52}{:6.2f} s ({:.2f} s of processor in Blender)".format(name, *timed(action)))


def report_playback(name: str) -> None:
    seconds = timed(lambda: [bpy.context.scene.frame_set(1 + frame) for frame in range(PLAYED)])
    print(
        "{:<52}{:6.0f} frames a second ({:.0f} by processor time)".format(name, *PLAYED / np.array(seconds))
    )


def main() -> None:
    odin = bpy.ops.odin
    rig = make_rig(sys.modules[MODULE], skin=True)
    body, scan = sorted(rig.children, key=lambda child: child["odin_role"])
    body.hide_set(False)
    with tempfile.TemporaryDirectory() as folder:
        npz, bvh, out = (str(Path(folder, name)) for name in ("clip.npz", "clip.bvh", "out.npz"))
        save_clip(npz, FRAMES, RATE)
        Path(bvh).write_text(bvh_text(FRAMES, RATE))
        report(f"Import {FRAMES} frames of 52 joints, cold worker", lambda: odin.import_motion(filepath=npz))
        report(f"Import {FRAMES} frames of BVH", lambda: odin.import_motion(filepath=bvh))
        report(f"Import {FRAMES} frames of 52 joints", lambda: odin.import_motion(filepath=npz))
        report(f"Export {FRAMES} frames", lambda: odin.export_motion(filepath=out))
    report("First change of shape, with a rigged scan", lambda: setattr(rig, "odin_shape", [1.0] * 10))
    report("Next change of shape", lambda: setattr(rig, "odin_shape", [0.5] * 10))
    report_playback("Play the body and a rigged scan as large")
    bpy.data.objects.remove(scan)
    report_playback(f"Play the body ({len(body.data.vertices)} vertices)")
    odin.add_controls()
    odin.switch_limb(mode="IK")
    report_playback("Play the body with four limbs in IK")


if __name__ == "__main__":
    run_with_extension(main)
