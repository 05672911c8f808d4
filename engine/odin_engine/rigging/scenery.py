"""What stays put, with the holes closed where the person stood, sat or leant on it."""

import numpy as np
from jaxtyping import Bool

from odin_engine.rigging.filling import fill
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.paint import donors
from odin_engine.rigging.rims import open_edges, rim_shares, tidied
from odin_engine.rigging.triangles import all_corners, mask_of
from odin_engine.rigging.welded import WeldedScan
from odin_engine.schema.binding import Scenery

MOSTLY_CUT = 0.7
"""A rim is closed if the person left this share of it. The edge of a floor that a toe overhangs is not."""


def scenery_of(scan: WeldedScan, members: Bool[np.ndarray, " points"], body: FittedBody) -> Scenery:
    count, kept = len(members), all_corners(members, scan.faces)
    places, new_faces, new_donors = scan.scan.points[scan.first], scan.faces[:0], np.empty(0, int)
    if members.any() and (cut := mask_of(scan.faces[~kept], count) & members).any():
        kept[kept] = tidied(scan.faces[kept], cut, open_edges(scan.faces[kept], count))
        faces, cut = scan.faces[kept], mask_of(scan.faces[~kept], count)
        edges = open_edges(faces, count)
        shares = rim_shares(cut[edges].all(1), scan.points, edges)
        if len(holes := edges[shares > MOSTLY_CUT]):
            filling = fill(scan.points, faces, holes, np.zeros(count), np.empty((0, 4)), faces[:0])
            places = np.vstack([places, body.origin + body.size * filling.points[len(filling.own) :]])
            new_faces, new_donors = filling.faces_after(count), donors(filling, scan.colours)
    part = scan.numbered(members, kept, new_faces, new_donors)
    return Scenery(places[part.rows], part.faces, part.source, part.face_source, part.donor)
