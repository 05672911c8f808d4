"""Write stand-ins for SMPL and SMPL-X on their real meshes, and time the linking of each.

    python -m benchmarks.own_models DIR

The meshes come from the folder `shared` beside the checkout.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from odin_engine import Options
from odin_engine.pipeline.own_models import body_for
from tests.stand_ins import model_arrays, write_model

STAND_INS = {
    "basicmodel_m_lbs_10_207_0_v1.1.0.pkl": ("smpl", 300, "smpl_body_man.obj"),
    "SMPLX_NEUTRAL.npz": ("smplx", 400, "smplx_body_neutral.obj"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="DIR")
    folder = parser.parse_args().folder
    for name, recipe in STAND_INS.items():
        path = write_model(folder / name, model_arrays(*recipe))
        with TemporaryDirectory() as cache:
            started, cpu_started = time.perf_counter(), time.process_time()
            body_for(Options(body=path, cache=cache))
            seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
        print(f"{path}: read and linked in {seconds:.1f} s ({cpu_seconds:.1f} s of CPU)")


if __name__ == "__main__":
    main()
