"""What a zip is built for: a platform, and the Blender releases that share a Python."""

import sys
from dataclasses import dataclass
from itertools import product


@dataclass(frozen=True)
class Blender:
    lts: str
    python: str
    numpys: tuple[str, ...]
    """The oldest and the newest numpy that these releases come with, which every wheel must accept."""
    limits: dict[str, str]
    """For the manifest. The maximum is the first release that is refused."""


@dataclass(frozen=True)
class Platform:
    name: str
    in_blender: str
    wheel_tags: tuple[str, ...]
    in_uv: str
    torch_build: str = ""


@dataclass(frozen=True)
class Target:
    platform: Platform
    blender: Blender

    @property
    def name(self) -> str:
        return f"{self.platform.name}-blender-{self.blender.lts}"


OLDEST_MACOS = 14
# Given a platform, pip does not work out which older glibc versions it also runs.
LINUX_TAGS = (*(f"manylinux_2_{glibc}_x86_64" for glibc in range(28, 16, -1)), "manylinux2014_x86_64")

PLATFORMS = {
    platform.name: platform
    for platform in (
        Platform("linux-x64", "linux-x64", LINUX_TAGS, "x86_64-manylinux_2_28", torch_build="+cpu"),
        Platform("linux-x64-cuda", "linux-x64", LINUX_TAGS, "x86_64-manylinux_2_28"),
        Platform("macos-arm64", "macos-arm64", (f"macosx_{OLDEST_MACOS}_0_arm64",), "aarch64-apple-darwin"),
        Platform("windows-x64", "windows-x64", ("win_amd64",), "x86_64-pc-windows-msvc"),
    )
}
BLENDERS = {
    blender.lts: blender
    for blender in (
        Blender("4.5", "3.11", ("1.24.3", "1.26.4"), {"blender_version_max": "5.1.0"}),
        Blender("5.2", "3.13", ("2.2.0", "2.6.0"), {"blender_version_min": "5.1.0"}),
    )
}
TARGETS = [Target(*pair) for pair in product(PLATFORMS.values(), BLENDERS.values())]
THIS_PLATFORM = {"linux": "linux-x64", "darwin": "macos-arm64", "win32": "windows-x64"}[sys.platform]
