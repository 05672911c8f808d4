"""A sequence against the same scans registered one by one: time a frame, accuracy and smoothness.

    python -m benchmarks.animation_sequence CLIP... [--frames N]

Each clip (.npz, .smpl or .bvh) is played on a body of its own, and every frame is scanned afresh as a
noisy point cloud.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
import trimesh

import odin_engine
from odin_engine.body.asset import load_body, load_population
from odin_engine.geometry.rotations import to_matrix
from odin_engine.motion.actor import Actor
from odin_engine.motion.files import read_motion
from odin_engine.pipeline.sequences import register_sequence

RATE, POINTS, NOISE_M = 30, 20_000, 0.002


def scanned(path: Path, frames: int, seed: int) -> tuple[list[odin_engine.Scan], np.ndarray]:
    """Scans from the middle of the clip, and their true vertices."""
    body, rng = load_body(), np.random.default_rng(seed)
    motion = read_motion(path, Actor.of(body)).on_joints(body.joint_names).at_rate(RATE)
    middle = slice(start := max(0, len(motion.poses) - frames) // 2, start + frames)
    posed = body.posed(to_matrix(torch.tensor(motion.poses[middle]).float()), load_population()[seed])
    truth = posed.vertices.numpy() + motion.pelvis_m[middle, None]
    faces = body.faces[(body.areas[body.faces] > 0).all(1)].numpy()
    clouds = [
        trimesh.sample.sample_surface(trimesh.Trimesh(each, faces, process=False), POINTS, seed=frame)[0]
        for frame, each in enumerate(truth)
    ]
    no_faces = np.empty((0, 3), np.int64)
    return [
        odin_engine.Scan(cloud + rng.normal(0, NOISE_M, cloud.shape), no_faces) for cloud in clouds
    ], truth


def score(register, scans: list[odin_engine.Scan], truth: np.ndarray) -> tuple[float, float, float]:
    """Seconds a frame, and the vertices' error and the error of their acceleration, in cm."""
    started = time.perf_counter()
    errors = np.array([each.best.vertices for each in register(scans)]) - truth
    seconds, areas = (time.perf_counter() - started) / len(scans), load_body().areas.numpy()
    error, jitter = (
        100 * np.average(np.linalg.norm(each, axis=2).mean(0), weights=areas)
        for each in (errors, np.diff(errors, 2, axis=0))
    )
    return seconds, error, jitter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", nargs="+", type=Path)
    parser.add_argument("--frames", type=int, default=40)
    args = parser.parse_args()
    odin_engine.register(odin_engine.sample_scan())
    print(f"{'':<28}{'s a frame':>16}{'error, cm':>16}{'jitter, cm':>16}   (single, sequence)")
    for seed, path in enumerate(args.clips):
        scans, truth = scanned(path, args.frames, seed)
        single = score(lambda scans: map(odin_engine.register, scans), scans, truth)
        sequence = score(register_sequence, scans, truth)
        columns = "".join(f"{one:10.2f}{other:6.2f}" for one, other in zip(single, sequence, strict=True))
        print(f"{path.name:<28}{columns}   {single[0] / sequence[0]:.1f} times as fast", flush=True)


if __name__ == "__main__":
    main()
