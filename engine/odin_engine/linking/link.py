"""A user's body model or mesh, tied to the built-in body that does the registering."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from platformdirs import user_cache_path

from odin_engine.body.asset import load_body
from odin_engine.body.model import BodyModel
from odin_engine.errors import OdinError
from odin_engine.geometry.mesh import vertex_areas
from odin_engine.linking.finding import Stamped, find_model
from odin_engine.linking.smpl_files import read_model
from odin_engine.linking.ties import Ties, cached_ties
from odin_engine.linking.topology import Topology, read_topology
from odin_engine.linking.transfer import ModelTransfer
from odin_engine.scan import Scan
from odin_engine.schema.options import Options


@dataclass(frozen=True)
class Link:
    ties: Ties
    carriers: tuple[BodyModel, BodyModel]
    """The built-in body on the user's vertices: without fingers, and with."""
    transfer: ModelTransfer | None
    """Into the user's own model, if that is what was linked."""

    def body(self, fingers: bool) -> BodyModel:
        """What the results' parameters are for."""
        return self.carriers[fingers] if self.transfer is None else self.transfer.model


def _link_model(model: BodyModel, name: str, topology: Topology | None, folder: Path) -> Link:
    if topology is not None and not topology.is_of(model):
        raise OdinError(
            f"{topology.name} is not the mesh of {name}. A body model keeps its own topology: beside one, "
            "a mesh can only add UVs and quads to the same vertices. Name one or the other."
        )
    device = model.template.device
    frames = np.tile(np.eye(4), (len(model.parents), 1, 1))
    frames[:, :3, 3] = model.joint_template.cpu()
    mesh = Scan(model.template.cpu().double().numpy(), model.faces.cpu().numpy())
    ties = cached_ties(name, mesh, frames, folder, device)
    model = replace(model, areas=model.areas * ties.exposed)
    plain, fingered = (ties.carrier(load_body(hands, device)) for hands in (False, True))
    return Link(
        ties, (plain, fingered), ModelTransfer.into(model if topology is None else topology.given_to(model))
    )


def _link_topology(topology: Topology, folder: Path, device: torch.device) -> Link:
    ties = cached_ties(topology.name, topology.mesh, None, folder, device)
    bodies = (topology.given_to(ties.carrier(load_body(hands, device))) for hands in (False, True))
    plain, fingered = (
        replace(body, areas=vertex_areas(body.template, body.faces) * ties.exposed) for body in bodies
    )
    return Link(ties, (plain, fingered), None)


@lru_cache(1)
def load_link(
    model: Stamped | None, betas: int, mesh: Stamped | None, folder: Path, device: torch.device
) -> Link | None:
    topology = None if mesh is None else read_topology(mesh.path)
    if model is not None:
        return _link_model(read_model(model.path, betas, device), model.path.name, topology, folder)
    return None if topology is None else _link_topology(topology, folder, device)


def link_for(options: Options, device: torch.device) -> Link | None:
    if options.body is None and options.topology is None:
        return None
    model = None if options.body is None else Stamped.of(find_model(Path(options.body), options.gender))
    mesh = None if options.topology is None else Stamped.of(Path(options.topology))
    folder = Path(options.cache or user_cache_path("odin", appauthor=False))
    return load_link(model, options.betas, mesh, folder, device)
