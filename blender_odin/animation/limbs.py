"""The four limbs, and the names of the bones that give each one IK."""

from dataclasses import dataclass

from bpy.types import Object


@dataclass(frozen=True)
class Limb:
    name: str
    joints: tuple[str, str, str]

    @property
    def label(self) -> str:
        return self.name.replace("_", " ").title()

    @property
    def switch(self) -> str:
        """The object's custom property: 0 for FK, 1 for IK."""
        return f"ik_{self.name}"

    @property
    def target(self) -> str:
        return f"{self.name}_ik"

    @property
    def pole(self) -> str:
        return f"{self.name}_pole"

    @property
    def solvers(self) -> list[str]:
        return [f"{joint}_solver" for joint in self.joints[:2]]

    @property
    def guides(self) -> list[str]:
        return [f"{joint}_guide" for joint in self.joints]

    @property
    def bones(self) -> list[str]:
        return [self.target, self.pole, *self.solvers, *self.guides]


LIMBS = tuple(
    Limb(f"{side}_{kind}", (f"{side}_{upper}", f"{side}_{lower}", f"{side}_{end}"))
    for kind, upper, lower, end in (("arm", "shoulder", "elbow", "wrist"), ("leg", "hip", "knee", "ankle"))
    for side in ("left", "right")
)


def controlled_limbs(rig: Object) -> list[Limb]:
    return [limb for limb in LIMBS if rig.get(limb.switch) is not None]


def limbs_in_ik(rig: Object) -> list[Limb]:
    return [limb for limb in controlled_limbs(rig) if rig[limb.switch] > 0]
