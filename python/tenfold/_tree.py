"""Nested checkpoints, to and from named tensors and a tree of lists that start with their kind."""

from __future__ import annotations

import sys
from collections import Counter, OrderedDict
from collections.abc import Callable, Collection, Hashable, Mapping
from enum import Enum
from typing import Any

from ._errors import ArgumentError, ArgumentTypeError

TREE_KEY = "tenfold.tree/1"
_DEEPEST = 256
_DICTS: dict[type, str] = {dict: "dict", OrderedDict: "ordered", Counter: "counter"}
_SEQUENCES: dict[type, str] = {list: "list", tuple: "tuple", set: "set"}


def is_array(value: Any) -> bool:
    return (
        not isinstance(value, type)
        and any(hasattr(value, mark) for mark in ("__array__", "__dlpack__", "tocoo", "__buffer__"))
        and not isinstance(value, bytes | bytearray)
    )


class Flattener:
    """Takes a tree apart. The names of its arrays start with `path`.

    Attributes:
        arrays: Its arrays, each with its name.
        classes: The classes of the objects that it keeps only as plain data.
    """

    def __init__(self, root: Any, path: tuple[str, ...] = ()) -> None:
        self.arrays: list[tuple[str, Any]] = []
        self.classes: set[str] = set()
        self._torch: Any = sys.modules.get("torch")
        self._numpy_leaves: list[list[Any]] = []
        self._has_torch = False
        self._inside: set[int] = set()
        self.tree = self._node(root, path)
        # Among torch's tensors, NumPy's arrays should come back as what they were.
        for leaf in self._numpy_leaves if self._has_torch else ():
            leaf[0] = "array"

    def _node(self, value: Any, path: tuple[str, ...]) -> Any:
        if is_array(value) and not isinstance(value, float | str):
            return self._leaf(value, ".".join(path))
        if value is None or isinstance(value, int | float | complex | str | bytes | bytearray):
            return _scalar(value)
        if self._torch and isinstance(value, self._torch.dtype | self._torch.device):
            return [type(value).__name__, str(value).removeprefix("torch.")]
        if id(value) in self._inside or len(self._inside) >= _DEEPEST:
            raise ArgumentError(f"{'.'.join(path)[:200]!r} holds itself, or is nested too deeply")
        self._inside.add(id(value))
        node = self._container(value, path)
        self._inside.remove(id(value))
        return node

    def _key(self, key: Any, position: int) -> Any:
        """What stands for a key: an enum's value, and for any other object its position."""
        if isinstance(key, tuple):
            return tuple(self._key(item, position) for item in key)
        if key is None or type(key) in (bool, int, float, str, bytes):
            return key
        if type(key).__module__ == "numpy":
            return key.item()
        self.classes.add(f"{type(key).__module__}.{type(key).__qualname__}")
        return self._key(key.value, position) if isinstance(key, Enum) else position

    def _leaf(self, array: Any, name: str) -> list[Any]:
        self.arrays.append((name, array))
        leaf = ["tensor", name]
        if self._torch and isinstance(array, self._torch.Tensor):
            self._has_torch = True
            if isinstance(array, self._torch.nn.Parameter):
                leaf[0] = "parameter" if array.requires_grad else "frozen"
        elif type(array).__module__ == "numpy":
            self._numpy_leaves.append(leaf)
        return leaf

    def _container(self, value: Any, path: tuple[str, ...]) -> Any:
        kind = type(value)
        if self._torch and kind is self._torch.Size:
            return ["size", *value]
        node: Any
        if isinstance(value, Mapping):
            node = [_DICTS.get(kind, "dict")]
            for key, item in value.items():
                plain = self._key(key, len(node) // 2)
                node += self._node(plain, path), self._node(item, (*path, _name_of_key(plain)))
            if kind is OrderedDict and vars(value):
                node = ["state", node, self._node(vars(value), path)]
        elif isinstance(value, Collection):
            node = [_SEQUENCES.get(kind, "tuple" if isinstance(value, Hashable) else "list")]
            node += (self._node(item, (*path, str(i))) for i, item in enumerate(value))
        elif self._torch and isinstance(value, self._torch.nn.Module):
            node = self._node(value.state_dict(), path)
        elif isinstance(value, Enum):
            node = self._node(value.value, path)
        elif callable(value) or hasattr(value, "__fspath__"):
            node = _scalar(getattr(value, "__qualname__", str(value)))
        else:
            slots = (
                s for cls in kind.__mro__ for s in getattr(cls, "__slots__", ()) if s[:2] != "__"
            )
            fields = {slot: getattr(value, slot) for slot in slots if hasattr(value, slot)}
            if not fields and not hasattr(value, "__dict__"):
                where = f"{'.'.join(path)[:200]!r} is" if path else "this is"
                raise ArgumentTypeError(
                    f"{where} a {kind.__name__}, which is not an array and cannot be saved"
                )
            node = self._node(getattr(value, "__dict__", {}) | fields, path)
        if kind in _DICTS or kind in _SEQUENCES or kind.__module__.startswith("tenfold."):
            return node
        self.classes.add(name := f"{kind.__module__}.{kind.__qualname__}")
        return ["object", name, node]


def _scalar(value: Any) -> Any:
    """Spells the values that only Python has. The library knows the rest."""
    if isinstance(value, complex):
        return ["complex", float(value.real), float(value.imag)]
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return ["int", value.to_bytes(value.bit_length() // 8 + 1, "little", signed=True).hex()]
    return bytes(value) if isinstance(value, bytearray) else value


def _name_of_key(key: Any) -> str:
    if isinstance(key, tuple):
        return ",".join(map(_name_of_key, key))
    return key.decode(errors="surrogateescape") if isinstance(key, bytes) else str(key)


def without_objects(node: Any) -> Any:
    if not isinstance(node, list):
        return node
    return without_objects(node[2]) if node[0] == "object" else list(map(without_objects, node))


def numpy_leaves(node: Any) -> set[str]:
    """The names of the tensors that were NumPy's arrays."""
    if not isinstance(node, list):
        return set()
    return {node[1]} if node[0] == "array" else set().union(*map(numpy_leaves, node[1:]))


def rebuild(node: Any, array_of: Callable[[str, str], Any], torch: Any) -> Any:
    """The objects that a tree stands for. `array_of` takes a leaf's kind and name.

    Without `torch`, its sizes are tuples, and its dtypes and devices are their names.
    """
    if not isinstance(node, list):
        return node
    kind, *rest = node
    if kind in ("tensor", "parameter", "frozen", "array"):
        return array_of(kind, rest[0])
    items = [rebuild(item, array_of, torch) for item in rest]
    for cls, name in _DICTS.items():
        if kind == name:
            return cls(dict(zip(items[::2], items[1::2], strict=True)))
    if kind == "state":
        vars(items[0]).update(items[1])
    makers: dict[str, Callable[[], Any]] = {
        "list": lambda: items,
        "tuple": lambda: tuple(items),
        "set": lambda: set(items),
        "size": lambda: torch.Size(items) if torch else tuple(items),
        "complex": lambda: complex(*items),
        "bytes": lambda: bytes.fromhex(items[0]),
        "text": lambda: bytes.fromhex(items[0]).decode(errors="surrogatepass"),
        "int": lambda: int.from_bytes(bytes.fromhex(items[0]), "little", signed=True),
        "float": lambda: float(items[0]),
        "dtype": lambda: _dtype(items[0], torch),
        "device": lambda: torch.device(items[0]) if torch else items[0],
        "state": lambda: items[0],
        "object": lambda: items[1],
    }
    return makers[kind]()


def _dtype(name: str, torch: Any) -> Any:
    found = vars(torch).get(name) if torch else None
    return found if torch and isinstance(found, torch.dtype) else name
