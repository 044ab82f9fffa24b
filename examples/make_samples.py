"""Writes the tiny random models that the manual's task pages use, into the current folder.

It needs torch, transformers and peft, and downloads one tokenizer.
"""

import peft
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
import transformers
from torch.distributed.checkpoint.state_dict import get_state_dict
from torch.distributed.fsdp import fully_shard

import tenfold


def load_base() -> transformers.PreTrainedModel:
    return transformers.AutoModelForCausalLM.from_pretrained("base")


torch.manual_seed(0)

# base/ is a Llama, and quantized/ is the same in FP8.
tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
tokenizer.save_pretrained("base")
config = transformers.LlamaConfig(
    vocab_size=len(tokenizer),
    hidden_size=256,
    intermediate_size=512,
    num_hidden_layers=2,
    num_attention_heads=4,
    tie_word_embeddings=True,
)
transformers.LlamaForCausalLM(config).save_pretrained("base")
tenfold.convert("base", "quantized", quantize="fp8_dynamic", force=True)

# adapter/ is a LoRA for it.
lora = peft.LoraConfig(target_modules=["q_proj", "v_proj"], init_lora_weights=False)
peft.get_peft_model(load_base(), lora).save_pretrained("adapter")

# last.pt is a checkpoint from torch.save, in which one weight has blown up.
model = load_base()
optimizer = torch.optim.AdamW(model.parameters())
model.model.layers[1].mlp.up_proj.weight.data[5, 9] = float("nan")
torch.save(
    {"epoch": 3, "model": model.state_dict(), "optimizer": optimizer.state_dict()}, "last.pt"
)

# run/step-5000/ is a checkpoint from FSDP.
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
model = fully_shard(load_base())
weights, moments = get_state_dict(model, torch.optim.AdamW(model.parameters()))
dcp.save({"model": weights, "optimizer": moments, "step": 5000}, checkpoint_id="run/step-5000")
dist.destroy_process_group()
