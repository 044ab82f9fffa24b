"""What the ranks of checkpoints/ and of the benchmark run, to save as torch's trainers do."""

import os
import warnings

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed._shard import sharded_tensor
from torch.distributed._shard.sharding_spec import ChunkShardingSpec
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.distributed.checkpoint._extension import ZStandard
from torch.distributed.checkpoint.state_dict import get_state_dict
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import (
    DTensor,
    Partial,
    Replicate,
    Shard,
    distribute_tensor,
    init_device_mesh,
)
from torch.distributed.tensor.parallel import ColwiseParallel, parallelize_module

VALUES = {
    "step": 5000,
    "groups": [{"lr": 0.5, "betas": (0.9, 0.99), "name": "\u00e9"}],
    "none": None,
}
PLACEMENTS = {
    "rows": [Shard(0), Replicate()],
    "columns": [Replicate(), Shard(1)],
    "blocks": [Shard(0), Shard(1)],
    "twice": [Shard(0), Shard(0)],
    "copies": [Replicate(), Replicate()],
    "one_row": [Shard(0), Shard(0)],
    "cube": [Shard(2), Shard(1)],
    "strided": None,
    "sharded": None,
    "plain": None,
}


def whole_tensors():
    torch.manual_seed(0)
    shapes = {"one_row": (1, 6), "cube": (3, 5, 7), "plain": ()}
    tensors = {name: torch.randn(shapes.get(name, (11, 7))) for name in PLACEMENTS}
    return tensors | {"columns": tensors["columns"].bfloat16(), "blocks": tensors["blocks"] > 0}


def fsdp_over_tensor_parallel(weight, mesh):
    layer = torch.nn.Linear(*weight.shape[::-1], bias=False)
    layer.weight.data = weight
    fully_shard(parallelize_module(layer, mesh["tp"], ColwiseParallel()), mesh=mesh["dp"])
    return layer.state_dict()["weight"]


def as_sharded_tensor(whole):
    spec = ChunkShardingSpec(0, [f"rank:{rank}/cpu" for rank in range(dist.get_world_size())])
    tensor = sharded_tensor.empty(spec, whole.shape)
    for shard in tensor.local_shards():
        shard.tensor.copy_(whole[shard.metadata.shard_offsets[0] :][: len(shard.tensor)])
    return tensor


def save_in_every_way():
    """On four ranks."""
    warnings.simplefilter("ignore")
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
    model = {
        name: distribute_tensor(tensor, mesh, PLACEMENTS[name]) if PLACEMENTS[name] else tensor
        for name, tensor in whole_tensors().items()
    }
    model["strided"] = fsdp_over_tensor_parallel(model["strided"], mesh)
    model["sharded"] = as_sharded_tensor(model["sharded"])
    state = {"model": model} | VALUES
    dcp.save(state, checkpoint_id="usual")
    dcp.save(state, storage_writer=dcp.FileSystemWriter("threads", thread_count=2))
    dcp.save(state, storage_writer=dcp.FileSystemWriter("zstd", _extensions=[ZStandard()]))
    dcp.save(state, checkpoint_id="uncoordinated", use_collectives=False)
    dcp.save(
        {"model": model},
        storage_writer=dcp.HuggingFaceStorageWriter("slices", save_distributed=True),
    )
    rank = dist.get_rank()
    partial = DTensor.from_local(torch.ones(2), mesh, [Partial(), Replicate()])
    for name, content in {
        f"ranks/model_world_size_4_rank_{rank}.pt": state,
        f"ranks/optim_world_size_4_rank_{rank}.pt": {"exp_avg": model["rows"]},
        f"partial/{rank}.pt": {"sum": partial},
    }.items():
        os.makedirs(os.path.dirname(name), exist_ok=True)
        torch.save(content, name)
    os.makedirs("unlike", exist_ok=True)
    own = {"rows": model["rows"], "own": torch.tensor([rank])}
    torch.save(own, f"unlike/rank{rank}.pt", pickle_protocol=4)


def save_matrices(folder, axis):
    """For the benchmark: 1 GiB of bfloat16, cut along one axis."""
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    shape = [4096, 4096]
    shape[axis] //= mesh.size()
    parts = (torch.randn(shape, dtype=torch.bfloat16) for _ in range(32))
    model = {
        f"{i}.weight": DTensor.from_local(part, mesh, [Shard(axis)]) for i, part in enumerate(parts)
    }
    dcp.save({"model": model}, checkpoint_id=folder)


def train_llama():
    """Takes one step under FSDP and activation checkpointing, and saves. Returns the weights."""
    from tiny_models import TOKENS, llama

    model = llama(tie_word_embeddings=True).train()
    for i, layer in enumerate(model.model.layers):
        model.model.layers[i] = fully_shard(checkpoint_wrapper(layer))
    optimizer = torch.optim.AdamW(fully_shard(model).parameters(), lr=0.01)
    model(input_ids=TOKENS, labels=TOKENS, use_cache=False).loss.backward()
    optimizer.step()
    weights, moments = get_state_dict(model, optimizer)
    dcp.save({"model": weights, "optimizer": moments, "step": 1}, checkpoint_id="run/step-1")
    untied = {name: each.clone() for name, each in weights.items()}  # As safetensors demands.
    dcp.save(untied, storage_writer=dcp.HuggingFaceStorageWriter("slices", save_distributed=True))
    return {name: each.full_tensor().numpy() for name, each in weights.items()}
