"""The materials of an OBJ file, as far as they give it colour."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from odin_engine.formats.parts import open_text
from odin_engine.formats.textures import Image, find_beside, read_image

MAP_OPTIONS = re.compile(r"^(-[a-z]+(\s+([-+.\d]+|on|off|[rgbmlz])(?=\s))+\s+)*", re.IGNORECASE)


@dataclass
class Materials:
    file_of: dict[str, Path] = field(default_factory=dict)
    """By material, for those whose image could be read."""
    images: dict[Path, Image] = field(default_factory=dict)
    colour_of: dict[str, list[float]] = field(default_factory=dict)

    def add_library(self, obj_file: Path, name: str) -> None:
        """A missing library is no news: most OBJ files name one, and are passed on without it."""
        library, material, named = find_beside(obj_file, name), "", {}
        if not library.is_file():
            return
        with open_text(library) as file:
            statements = [line.split(None, 1) for line in map(str.strip, file)]
        for keyword, rest in (statement for statement in statements if len(statement) == 2):
            if keyword.lower() == "newmtl":
                material = rest
            elif keyword.lower() == "kd" and re.fullmatch(r"([\d.]+\s+){2}[\d.]+", rest):
                self.colour_of[material] = [min(float(channel), 1) for channel in rest.split()]
            elif keyword.lower() == "map_kd":
                named[material] = find_beside(library, MAP_OPTIONS.sub("", rest))
        for path in dict.fromkeys(named.values()):
            if (image := read_image(path, obj_file)) is not None:
                self.images[path] = image
        self.file_of |= {material: path for material, path in named.items() if path in self.images}
