"""The line that tells the user how a fit went."""

from bpy.types import Operator

from ..rig.character import CharacterDraft
from ..rig.record import DOUBTFUL, Record


def report_fit(operator: Operator, name: str, record: Record, character: CharacterDraft | None) -> None:
    confidence = record.chosen_confidence
    if confidence < DOUBTFUL:
        level, fit = "WARNING", f'Check the fit of "{name}": its confidence is only {confidence:.0%}.'
    else:
        level, fit = "INFO", f'Fitted "{name}" with a confidence of {confidence:.0%}.'
    sentences = [fit, *_weak_parts(record), *(_about(character) if character else ())]
    operator.report({level}, " ".join(sentences))  # type: ignore[arg-type]


def _weak_parts(record: Record) -> list[str]:
    """Nothing where they all are, as the confidence then says."""
    parts = dict(zip(record.part_names, record.part_confidence[record.chosen].tolist(), strict=True))
    weak = {
        "Unseen": [name for name, confidence in parts.items() if confidence == 0],
        "Doubtful": [name for name, confidence in parts.items() if 0 < confidence < DOUBTFUL],
    }
    if sum(map(len, weak.values())) == len(parts):
        return []
    return [f"{word}: {', '.join(names).replace('_', ' ')}." for word, names in weak.items() if names]


def _about(character: CharacterDraft) -> list[str]:
    share = character.rebuilt_share
    amount = f"{share:.0%}" if share >= 0.01 else "under 1%"
    rebuilt = f"Rebuilt {amount} of its surface." if share else "Nothing was rebuilt."
    has_scenery = any(part.role == "scenery" for part in character.parts)
    return [rebuilt, "Its scenery stays put."] if has_scenery else [rebuilt]
