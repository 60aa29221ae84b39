"""PLY and OFF files, through trimesh. They hold a cloud, or a surface that is sampled evenly."""

import re
from pathlib import Path

import numpy as np

from mad_mm.formats.base import MAX_POINTS, CloudFormat, decoding, too_many_points

_SURFACE_POINTS = 4096
_COUNTS = re.compile(rb'element +(?:vertex|face) +(\d+)|OFF\s*(\d+) +(\d+)')


class Mesh(CloudFormat):
    SUFFIXES = ('.ply', '.off')

    def read(self, path: str) -> np.ndarray:
        from trimesh import Trimesh
        from trimesh.exchange import off, ply
        from trimesh.sample import sample_surface

        with decoding(path), open(path, 'rb') as file:
            head = re.sub(rb'#.*', b'', file.read(4096).partition(b'end_header')[0])
            vertices, *faces = [int(n) for found in _COUNTS.findall(head) for n in found if n]
            if vertices > MAX_POINTS or sum(faces) > 2 * MAX_POINTS:
                raise too_many_points(path)
            file.seek(0)
            if Path(path).suffix.lower() == '.off':
                parts = off.load_off(file)
            else:
                parts = ply.load_ply(file, skip_materials=True, fix_texture=False)
            points = np.asarray(parts.get('vertices', ()))
            if len(points) != vertices:
                raise EOFError
            if not any(faces):
                return points
            # A model's corners crowd where it has detail, and leave its flat sides bare.
            mesh = Trimesh(points, parts['faces'], process=False)
            return sample_surface(mesh, _SURFACE_POINTS, seed=0)[0] if mesh.area else points
