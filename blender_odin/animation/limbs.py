"""The four limbs, and the names of the bones that give each one IK."""

from dataclasses import dataclass, replace

from bpy.types import Object

from ..rig.bones import present_names
from ..rig.editing import need_bones

_JOINTS = {"arm": ("shoulder", "elbow", "wrist"), "leg": ("hip", "knee", "ankle")}


@dataclass(frozen=True)
class Limb:
    name: str
    joints: tuple[str, ...]
    """The bones of its three joints, as they are called now."""
    toes: str | None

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
        return [f"{joint}_solver" for joint in _joints_of(self.name)[:2]]

    @property
    def guides(self) -> list[str]:
        return [f"{joint}_guide" for joint in _joints_of(self.name)]

    @property
    def roll(self) -> str:
        """A leg's control that lifts the heel or the toes."""
        return f"{self.name}_roll"

    @property
    def pivots(self) -> list[str]:
        """At the heel, the ball and the ankle, each a child of the one before, under the target."""
        return [f"{self.name}_{place}_pivot" for place in ("heel", "ball", "ankle")]

    def rolls_in(self, rig: Object) -> bool:
        """Legs whose controls 0.2.0 added do not, until Add Controls is used again."""
        return any(name in rig.pose.bones for name in (self.roll, *self.pivots))

    def posed_joints(self, rig: Object) -> list[str]:
        """Those that IK turns."""
        return [*self.joints, self.toes] if self.rolls_in(rig) else list(self.joints)

    def controls(self, rig: Object) -> list[str]:
        rolling = [self.roll, *self.pivots] if self.rolls_in(rig) else []
        return [self.target, self.pole, *self.solvers, *self.guides, *rolling]

    def bones(self, rig: Object) -> list[str]:
        return self.posed_joints(rig) + self.controls(rig)


def _joints_of(limb: str) -> tuple[str, ...]:
    side, kind = limb.split("_")
    return tuple(f"{side}_{joint}" for joint in _JOINTS[kind])


LIMBS = tuple(
    Limb(f"{side}_{kind}", _joints_of(f"{side}_{kind}"), f"{side}_foot" if kind == "leg" else None)
    for kind in _JOINTS
    for side in ("left", "right")
)


def controlled_limbs(rig: Object) -> list[Limb]:
    limbs = [limb for limb in LIMBS if rig.get(limb.switch) is not None]
    names = present_names(rig, [joint for limb in limbs for joint in (*limb.joints, limb.toes) if joint])
    return [
        replace(
            limb,
            joints=tuple(names.get(joint, joint) for joint in limb.joints),
            toes=names.get(limb.toes, limb.toes),
        )
        for limb in limbs
    ]


def need_controls(rig: Object, limbs: list[Limb]) -> None:
    need_bones(rig, [name for limb in limbs for name in limb.bones(rig)])


def limbs_in_ik(rig: Object) -> list[Limb]:
    return [limb for limb in controlled_limbs(rig) if rig[limb.switch] > 0]
