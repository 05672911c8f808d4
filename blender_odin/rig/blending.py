"""The engine's skinning. A zip need not hold the engine, so the build puts that file in this one's place."""

from odin_engine.rigging.blending import blend, dense, pose, unpose

__all__ = ["blend", "dense", "pose", "unpose"]
