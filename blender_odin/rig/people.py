"""Several people in one scan. Each has a rig, and the engine shares the scan's points out among them."""

from typing import cast

import numpy as np
from bpy.types import Context, Object

from ..answers import FitAnswer
from ..arrays import Arrays
from .record import Record, is_rig


def each_person(result: FitAnswer) -> list[FitAnswer]:
    """A result for each person found, the most prominent first."""
    body = {key: value for key, value in result.items() if key.startswith("body_")}
    prefixes = [f"person{number}_" for number in range(2, int(result.get("people", 1)) + 1)]
    return [result] + [
        cast(
            FitAnswer,
            body
            | {key.removeprefix(prefix): value for key, value in result.items() if key.startswith(prefix)},
        )
        for prefix in prefixes
    ]


def person_suffix(record: Record) -> str:
    """What follows the scan's name in the names of this person's objects."""
    return f" Person {record.person}" if record.person > 1 else ""


def company_of(context: Context, rig: Object) -> list[Object]:
    """A rig for each person who was found together with this one and still has one, in their order."""
    company = Record.load(rig).company
    rigs = (each for each in context.view_layer.objects if company and is_rig(each))
    ranked = sorted(
        {rig, *(each for each in rigs if Record.load(each).company == company)},
        # Of several rigs for one person, the last.
        key=lambda each: (each == rig, each.select_get(), each.name),
    )
    best = {Record.load(each).person: each for each in ranked}
    return [best[person] for person in sorted(best)]


def others_arrays(context: Context, rig: Object) -> Arrays:
    """What tells the engine which of the scan's points are other people's."""
    company = company_of(context, rig)
    others = [Record.load(each).fit_arrays() for each in company if each != rig]
    arrays = {f"other{place}_{key}": value for place, fit in enumerate(others) for key, value in fit.items()}
    return arrays | {"keeps_scenery": np.array(company[0] == rig)} if others else {}
