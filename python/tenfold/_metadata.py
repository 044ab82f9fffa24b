"""An archive's metadata as a dict, and the changes that are made to it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import _core
from ._tree import TREE_KEY


class Metadata(dict[str, Any]):
    """Python's numbers have no width, so this remembers the archive whose values do."""

    def __init__(self, native: _core.Archive) -> None:
        super().__init__(native.metadata)
        self._typed = native.without_tensors()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def changes(self, native: _core.Archive) -> dict[str, Any]:
        """What differs from the metadata of `native`. A key that is gone is None."""
        stored = native.metadata
        # By repr, since NaN is not equal to itself, and True is equal to 1.
        changed = {k: v for k, v in self.items() if k not in stored or repr(v) != repr(stored[k])}
        return changed | dict.fromkeys(stored.keys() - self.keys())


def update(native: _core.Archive, given: Mapping[str, Any], narrows: bool) -> None:
    """Sets the given keys, and removes those that are None.

    With `narrows`, a new number gets 32 bits if it fits in them.
    """
    stored = native.metadata
    entries = {key: value for key, value in given.items() if value is not None or key in stored}
    if entries.get(TREE_KEY, "") is None:
        native.set_tree(None)
        del entries[TREE_KEY]
    elif (own_tree := stored.get(TREE_KEY)) is not None:
        # Another archive's metadata has that archive's tree in it.
        entries[TREE_KEY] = own_tree
    native.update_metadata(entries, getattr(given, "_typed", None), narrows)
