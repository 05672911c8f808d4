"""The tuning of isolation. The scan's unit is not known yet, so lengths are shares of its own size."""

from dataclasses import dataclass


@dataclass(frozen=True)
class IsolationConfig:
    fewest_points: int = 200
    """Different points: fewer are 10 cm apart on a person, and show no limbs."""
    fewest_faces: int = 20
    probe_points: int = 4000
    """Planes and components are found on so many, which lie 2 cm apart on a lone person."""
    most_planes: int = 6
    """A room's floor, ceiling and walls."""
    flattest: float = 0.01
    """The least thickness, as a share of the length. A person in a T pose has about 0.2."""

    links: int = 8
    """Each probe point may link to so many of its nearest."""
    longest_link: float = 4.0
    """In median neighbourhood radii, so that strays do not join up."""
    smallest_component: int = 6
    """Points. Anything smaller is a stray."""
    group_reach: float = 0.6
    """A component within so many of the main group's radii joins it: about 30 cm for a person."""

    sparse_radius: float = 2.5
    """In median neighbourhood radii: six times sparser, which is near where links break."""
    least_sparse_share: float = 0.005
    """Of the probe. With fewer sparse points the cloud is not looked at again."""
    density_points: int = 60_000
    """Drawn for that look, so that a half that is 40 times sparser still has 1,500."""
    fewest_sparse: int = 100
    """Of those. Fewer show no limb."""
    least_growth: float = 1.68
    """Of a sparse neighbourhood's radius for four times the points: 1.6 in a volume, and 1.75 on a body."""
    unevenness: float = 3.0
    """How many times denser the dense parts stay. Links hold across that."""

    smallest_object: int = 30
    """Probe points: a person who is under 1% of a room."""
    most_objects: int = 5
    """Each costs a registration."""
    object_margin: float = 0.4
    """An object is sampled afresh out to so many of its radii, since the probe shows it only coarsely."""
    pose_margin: float = 0.16
    """How far from a rough pose's joints the scan is kept, as a share of all its bones' length: 65 cm."""


ISOLATION = IsolationConfig()
