"""Loading onto the ranks of `torch.distributed`."""

from __future__ import annotations

import io
import math
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch.distributed import checkpoint as dcp
from torch.distributed.checkpoint.planner import LoadItemType

from . import _core, _dcp_state, _export
from ._archive import Source
from ._dcp_checkpoint import Checkpoint, is_in_pairs
from ._dcp_folder import name_of_box
from ._dtypes import dtype_name, numpy_dtype
from ._errors import ArgumentError, about_tensor
from ._tensor import Casting, Tensor

# How much is read at once, which is all the memory that a load needs besides its destination.
_BATCH_BYTES = 256 << 20


class Reader(dcp.StorageReader):  # type: ignore[misc]
    """Gives each rank just its own slices, as `storage_reader` of `dcp.load`.

    Sparse and quantized tensors load as their dense values. No pickle in a file is run.

    Args:
        src: A folder that `Writer` saved, or anything else that `tenfold.open` takes.
        cast: What may happen to a value whose destination has another dtype; see `Tensor.astype`.
        threads: At most this many for each rank; 0 for every usable CPU.
    """

    def __init__(self, src: Source, *, cast: Casting = "exact", threads: int = 0) -> None:
        self._src = src
        self._cast = cast
        self._threads = threads
        self._checkpoint: Checkpoint | None = None

    def reset(self, checkpoint_id: str | os.PathLike[str] | None = None) -> None:
        self._checkpoint = None
        if checkpoint_id is not None:
            self._src = checkpoint_id

    @classmethod
    def validate_checkpoint_id(cls, checkpoint_id: str | os.PathLike[str]) -> bool:
        return True

    def read_metadata(self, *arguments: Any, **keywords: Any) -> Any:
        # If this fails, torch calls it again with keywords, and shows that second error.
        self._checkpoint = Checkpoint(self._src)
        return self._checkpoint.metadata()

    def set_up_storage_reader(self, metadata: Any, is_coordinator: bool) -> None:
        pass

    def prepare_local_plan(self, plan: Any) -> Any:
        return plan

    def prepare_global_plan(self, plans: list[Any]) -> list[Any]:
        return plans

    def read_data(self, plan: Any, planner: Any) -> Any:
        # Letting go of it closes the files, so that a later save frees their space.
        checkpoint, self._checkpoint = self._checkpoint or Checkpoint(self._src), None
        tensors = []
        for item in plan.items:
            if item.type == LoadItemType.BYTE_IO:
                _load_value(checkpoint, item, planner)
            elif 0 not in item.lengths:
                tensors.append(item)
        # A planner may allocate a destination when it is asked for one, so those are batched too.
        for items in _dcp_state.batches(tensors, lambda i: math.prod(i.lengths), _BATCH_BYTES):
            waiting: dict[int, tuple[Any, Any]] = {}
            for item in items:
                target = planner.resolve_tensor(item).detach()
                if target.data_ptr() in waiting:  # The planner reuses a staging buffer.
                    self._fill(checkpoint, list(waiting.values()), planner)
                    waiting.clear()
                waiting[target.data_ptr()] = item, target
            self._fill(checkpoint, list(waiting.values()), planner)
        return _dcp_state.finished(None)

    def _fill(self, checkpoint: Checkpoint, pairs: list[tuple[Any, Any]], planner: Any) -> None:
        """Reads each item into its destination, and tells the planner."""
        copies = (
            part
            for item, target in pairs
            for part in self._copy_of(checkpoint, item, target).split()
        )
        for batch in _dcp_state.batches(copies, lambda c: c.target.nbytes, _BATCH_BYTES):
            self._run(batch)
        for item, target in pairs:
            planner.commit_tensor(item, target)

    def _copy_of(self, checkpoint: Checkpoint, item: Any, target: Any) -> _Copy:
        name = item.storage_index.fqn
        whole = checkpoint.dense(name)
        if target.shape != item.lengths:
            shapes = f"{list(target.shape)}, where its plan has {list(item.lengths)}"
            raise about_tensor(ArgumentError(f"the destination has the shape {shapes}"), name)
        if is_in_pairs(whole):
            if target.dtype != torch.float4_e2m1fn_x2:
                raise about_tensor(ArgumentError("it loads only into float4_e2m1fn_x2"), name)
            whole, target = whole.view("uint8"), target.view(torch.uint8)
        return _Copy(name, whole, tuple(item.storage_offsets), target)

    def _run(self, copies: list[_Copy]) -> None:
        """Reads them all in one parallel call."""
        batch = _core.Archive()
        for number, copy in enumerate(copies):
            name = name_of_box(copy.name, copy.start, copy.target.shape)
            tensor = copy.source().astype(dtype_name(copy.target.dtype), self._cast)
            batch.add(f"{name} #{number}" if batch.contains(name) else name, tensor._handle)
        arrays, _ = batch.load_for_reader(self._threads, numpy_dtype)
        for copy, array in zip(copies, arrays.values(), strict=True):
            copy.target.copy_(_export.to_torch(array, None))


class _Copy(NamedTuple):
    """A box of a stored tensor, and the place for it."""

    name: str
    whole: Tensor
    start: tuple[int, ...]
    target: Any

    def source(self) -> Tensor:
        lengths = zip(self.start, self.target.shape, strict=True)
        return self.whole[tuple(slice(low, low + length) for low, length in lengths)]

    def split(self) -> Iterator[_Copy]:
        """Parts that each fit a batch, in the order that they are stored."""
        if self.target.nbytes <= _BATCH_BYTES:
            yield self
            return
        axis, length = next((i, n) for i, n in enumerate(self.target.shape) if n > 1)
        step = max(1, _BATCH_BYTES // (self.target.nbytes // length))
        for number, part in enumerate(self.target.split(step, axis)):
            start = (*self.start[:axis], self.start[axis] + number * step, *self.start[axis + 1 :])
            yield from self._replace(start=start, target=part).split()


def _load_value(checkpoint: Checkpoint, item: Any, planner: Any) -> None:
    name = item.storage_index.fqn
    value = checkpoint.value(name)
    # A number may take a tensor's place, as the step count of an older optimizer does.
    replaced = getattr(planner, "state_dict", {}).get(item.dest_index.fqn)
    if isinstance(replaced, torch.Tensor) and not isinstance(value, int | float | None):
        message = f"the checkpoint has a {type(value).__name__} there, which cannot fill a tensor"
        raise about_tensor(ArgumentError(message), name)
    # Planners take a value only as a pickle. This one is of plain data, and made here.
    data = io.BytesIO()
    torch.save(value, data)
    data.seek(0)
    planner.load_bytes(item, data)
