"""Arrays from a pickle, without running it.

Every class or function that a pickle names becomes a `Mention`, which only notes what was asked of it.
The arrays are then built from those notes, so not even numpy is called with what the file chooses.
"""

import pickle
from typing import Any, BinaryIO

import numpy as np
from scipy.sparse import csc_matrix, csr_matrix

from odin_engine.errors import OdinError

SPARSE = {"csc_matrix": csc_matrix, "csr_matrix": csr_matrix}
ALLOWED = {
    "numpy": ("ndarray", "dtype", "scalar", "_reconstruct", "_frombuffer"),
    "scipy": tuple(SPARSE),
    "_codecs": ("encode",),
    **dict.fromkeys(("copy_reg", "copyreg"), ("_reconstructor",)),
    **dict.fromkeys(("__builtin__", "builtins"), ("object", "set", "bytes")),
}
"""By package, since the modules within numpy and scipy have moved. All of chumpy is allowed too."""


class Mention:
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __new__(cls, *arguments: Any) -> "Mention":
        mention = super().__new__(cls)
        mention.arguments = arguments
        return mention

    def __setstate__(self, state: Any) -> None:
        self.state = state


def mention_of(name: str) -> type[Mention]:
    return type(name, (Mention,), {})


class InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[Mention]:
        package = module.partition(".")[0]
        if package != "chumpy" and name not in ALLOWED.get(package, ()):
            raise OdinError(f"It asks to run {module}.{name}, which no body model needs. Nothing was run.")
        return mention_of(name)


def load_inert(file: BinaryIO) -> Any:
    # The official files were written by Python 2, whose bytes survive only as Latin-1.
    return InertUnpickler(file, encoding="latin1").load()


def _from_bytes(data: Any, dtype: Mention, shape: tuple[int, ...], fortran: bool) -> np.ndarray:
    if isinstance(data, Mention):
        data = data.arguments[0]
    kind = np.dtype(str(dtype.arguments[0])).newbyteorder(dtype.state[1])
    flat = np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, kind)
    return flat.reshape(shape, order="F" if fortran else "C")


def to_array(value: Any) -> np.ndarray:
    """The numbers in a numpy array, a sparse matrix or a chumpy array from `load_inert`."""
    if not isinstance(value, Mention):
        return np.array(value, float)
    kind, state = type(value).__name__, value.state
    if kind == "_reconstructor":
        kind = value.arguments[0].__name__
    if kind == "_reconstruct":
        _, shape, dtype, fortran, data = state
        return _from_bytes(data, dtype, shape, fortran)
    if kind == "_frombuffer":
        data, dtype, shape, order = value.arguments
        return _from_bytes(data, dtype, shape, order == "F")
    if kind in SPARSE:
        parts = tuple(to_array(state[part]) for part in ("data", "indices", "indptr"))
        matrix = SPARSE[kind](parts, shape=state["_shape"])
        matrix.check_format()
        return matrix.toarray()
    if kind == "Ch":
        return to_array(state["x"])
    if kind == "Select":
        return to_array(state["a"]).ravel()[to_array(state["idxs"])].reshape(state["preferred_shape"])
    raise ValueError(f"it holds a {kind} where an array belongs")
