"""Writes the DeepSpeed samples, and what DeepSpeed's own zero_to_fp32 makes of each.

DeepSpeed is too heavy for the tests' environment. Run this in one that has it (0.20.4 was used):
    DS_ACCELERATOR=cpu python make_deepspeed.py
"""

import os
import shutil
from pathlib import Path

import deepspeed
import safetensors.torch
import torch
from deepspeed.utils.zero_to_fp32 import get_fp32_state_dict_from_zero_checkpoint

FOLDER = Path(__file__).parent / "deepspeed"
RANKS = 3


class Model(torch.nn.Module):
    """It has a tied, a frozen and a scalar-sized parameter, and buffers of two types."""

    def __init__(self):
        super().__init__()
        self.embed = torch.nn.Embedding(11, 5)
        self.frozen = torch.nn.Linear(5, 5, bias=False).requires_grad_(False)
        self.inner = torch.nn.Linear(5, 5)
        self.gain = torch.nn.Parameter(torch.ones(1))
        self.head = torch.nn.Linear(5, 11, bias=False)
        self.head.weight = self.embed.weight
        self.register_buffer("mean", torch.rand(5))
        self.register_buffer("count", torch.tensor([7, 8]))

    def forward(self, tokens):
        return self.head(self.inner(self.frozen(self.embed(tokens))) * self.gain).float().var()


def train(rank):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(RANKS))
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT="29531")
    deepspeed.comm.torch.build_shm_op = lambda: None  # It would start a C++ build.
    deepspeed.init_distributed("gloo")
    for stage in (1, 2, 3):
        torch.manual_seed(stage)
        model = Model()
        trained = [each for each in model.parameters() if each.requires_grad]
        groups = [{"params": [each for each in trained if each.dim() == n]} for n in (2, 1)]
        config = {"train_micro_batch_size_per_gpu": 1, "bf16": {"enabled": stage != 1}}
        config["zero_optimization"] = {"stage": stage, "reduce_bucket_size": 1000}
        engine, *_ = deepspeed.initialize(
            model=model,
            optimizer=torch.optim.SGD(groups, lr=0.1),
            config=config | {"zero_allow_untested_optimizer": True},
        )
        engine.backward(engine(torch.tensor([rank, 5])))
        engine.step()
        engine.save_checkpoint(FOLDER / f"zero{stage}")


if __name__ == "__main__":
    shutil.rmtree(FOLDER, ignore_errors=True)
    torch.multiprocessing.spawn(train, nprocs=RANKS)
    for run in sorted(FOLDER.iterdir()):
        for script in run.glob("*.py"):  # DeepSpeed leaves copies of its own code.
            script.unlink()
        weights = get_fp32_state_dict_from_zero_checkpoint(run)
        safetensors.torch.save_file(
            {name: each.detach().clone() for name, each in weights.items()}, f"{run}.safetensors"
        )
