"""Draw the before-and-after picture of docs/resampling.md, from shapes that training never sees.

pip install matplotlib
python benchmarks/resampling_picture.py docs/images/resampling.png
"""

import sys

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

from odin_engine.geometry.neighbours import Neighbours
from odin_engine.resampling.options import ResampleOptions
from odin_engine.resampling.pipeline import resample
from odin_engine.scan import Scan
from odin_engine.training.resampler.bodies import body_shape
from odin_engine.training.resampler.shapes import Shape, generated_shape

VIEW = Rotation.from_euler("yx", [-30, 12], degrees=True)
REDDEST = 0.02


def radius(shape: Shape) -> float:
    return float((shape.points - shape.points.mean(0)).norm(dim=1).max())


def draw(axes: Axes, points: np.ndarray, shape: Shape, title: str) -> None:
    cloud = torch.from_numpy(points).float()
    nearest = Neighbours(shape.points).query(cloud)[1][:, 0]
    errors = ((cloud - shape.points[nearest]) * shape.normals[nearest]).sum(1).abs().numpy() / radius(shape)
    seen, outline = VIEW.apply(points), VIEW.apply(shape.points.numpy())[:, :2]
    order = seen[:, 2].argsort()
    axes.scatter(*seen[order, :2].T, c=errors[order], s=3, lw=0, cmap="turbo", vmin=-0.002, vmax=REDDEST)
    axes.update_datalim([1.05 * outline.min(0), 1.05 * outline.max(0)])
    axes.set_title(f"{title}\nmean error {100 * errors.mean():.2f}%", fontsize=10)
    axes.set_aspect(1)
    axes.set_axis_off()


def main() -> None:
    rng = np.random.default_rng(0)
    shapes = [body_shape(np.random.default_rng(107)), generated_shape(np.random.default_rng(105))]
    figure = Figure((13, 8), layout="constrained")
    for row, shape in zip(figure.subplots(2, 4), shapes, strict=True):
        for panels, count, noise, ratio in ((row[:2], 10_000, 0.02, 1), (row[2:], 2048, 0.005, 8)):
            poor = shape.even[:count].numpy() + rng.normal(0, noise * radius(shape), (count, 3))
            good = resample(Scan(poor), ResampleOptions(ratio)).points
            draw(panels[0], poor, shape, f"{count:,} points, noise {noise:.1%}")
            draw(panels[1], good, shape, f"--ratio {ratio}")
    figure.savefig(sys.argv[1], dpi=100)


if __name__ == "__main__":
    main()
