"""The keys of the engine's answers, as its schema declares them. A zip need not hold the engine, so at run
time they are plain dictionaries, and only mypy checks them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from odin_engine.schema.arrays import (
        BindingArrays,
        BodyArrays,
        FitAnswer,
        ImportedMotionArrays,
        LoadedAnswer,
        MarkArrays,
        MotionArrays,
        NaturalPoseArrays,
        ScanArrays,
        SequenceAnswer,
    )
else:
    BindingArrays = BodyArrays = FitAnswer = ImportedMotionArrays = LoadedAnswer = dict
    MarkArrays = MotionArrays = NaturalPoseArrays = ScanArrays = SequenceAnswer = dict

__all__ = [
    "BindingArrays",
    "BodyArrays",
    "FitAnswer",
    "ImportedMotionArrays",
    "LoadedAnswer",
    "MarkArrays",
    "MotionArrays",
    "NaturalPoseArrays",
    "ScanArrays",
    "SequenceAnswer",
]
