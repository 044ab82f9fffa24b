"""A tiny random model of each family, with a tokenizer of the family's kind."""

import functools
import io
import json
import shutil
from pathlib import Path

import gguf
import sentencepiece
import tokenizers
import torch
import transformers
from helpers import ROOT
from huggingface_hub import snapshot_download

import tenfold
from llama_cpp import HOME

TEXTS = [
    "The quick brown fox isn't 1234567 years old.",
    "Größe, naïve café. Привет, мир! 你好，世界。 こんにちは 🦙🔥",
    'def f(x):\n\tif x >= 3.14:\n        return {"a": [1, 22, 333]}  # done\n\n\n',
]
SPLITS = {
    "llama-bpe": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
}
SPLITS["qwen2"] = SPLITS["llama-bpe"].replace("{1,3}", "")


def write_json(path, value):
    Path(path).write_text(json.dumps(value))


def edit_json(path, **changes):
    write_json(path, json.loads(Path(path).read_text()) | changes)


@functools.cache
def trained_pieces(is_gemma):
    out = io.BytesIO()
    gemma = {
        "pad_id": 0,
        "eos_id": 1,
        "bos_id": 2,
        "unk_id": 3,
        "eos_piece": "<eos>",
        "bos_piece": "<bos>",
        "add_dummy_prefix": False,
        "control_symbols": ["<mask>"],
    }
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter((ROOT / "LICENSE").read_text().lower().splitlines()),
        model_writer=out,
        model_type="bpe",
        vocab_size=500,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
        **gemma if is_gemma else {},
    )
    return out.getvalue()


def pieces(folder, is_gemma=False):
    """tokenizer.model, and the files that transformers makes of it."""
    Path(folder, "tokenizer.model").write_bytes(trained_pieces(is_gemma))
    kind = transformers.GemmaTokenizer if is_gemma else transformers.LlamaTokenizer
    kind.from_pretrained(folder, add_bos_token=True).save_pretrained(folder)
    return 512  # Embeddings often have more rows than there are tokens.


def published(name, size, folder):
    patterns = ["tokenizer.json", "tokenizer_config.json"]
    source = snapshot_download(name, allow_patterns=patterns)
    for file in patterns:
        shutil.copyfile(Path(source, file), Path(folder, file))
    return size


def byte_level(name, folder):
    """A published tokenizer, rebuilt from the vocabulary that llama.cpp's source has of it."""
    keys = tenfold.open(HOME / f"source/models/ggml-vocab-{name}.gguf").metadata
    tokens, types = keys["tokenizer.ggml.tokens"], keys["tokenizer.ggml.token_type"]
    ids = {text: i for i, text in enumerate(tokens) if types[i] == gguf.TokenType.NORMAL}
    merges = [tuple(merge.split(" ")) for merge in keys["tokenizer.ggml.merges"]]
    result = tokenizers.Tokenizer(tokenizers.models.BPE(ids, merges, ignore_merges=name != "qwen2"))
    steps = tokenizers.pre_tokenizers
    split = steps.Split(tokenizers.Regex(SPLITS[name]), "isolated")
    result.pre_tokenizer = steps.Sequence(
        [split, steps.ByteLevel(add_prefix_space=False, use_regex=False)]
    )
    result.decoder = tokenizers.decoders.ByteLevel()
    result.add_special_tokens(
        [text for i, text in enumerate(tokens) if types[i] == gguf.TokenType.CONTROL]
    )
    after = [tokenizers.processors.ByteLevel()]
    roles = {"eos_token": tokens[keys["tokenizer.ggml.eos_token_id"]]}
    if name == "qwen2":
        result.normalizer = tokenizers.normalizers.NFC()
    else:
        bos = roles["bos_token"] = "<|begin_of_text|>"
        after.append(
            tokenizers.processors.TemplateProcessing(
                f"{bos} $A", f"{bos} $A {bos} $B", [(bos, 128000)]
            )
        )
    result.post_processor = tokenizers.processors.Sequence(after)
    transformers.PreTrainedTokenizerFast(tokenizer_object=result, **roles).save_pretrained(folder)
    return len(tokens)


GEMMA_PIECES = functools.partial(pieces, is_gemma=True)
SMOL = functools.partial(published, "HuggingFaceTB/SmolLM2-135M-Instruct", 49152)
GPT2 = functools.partial(published, "openai-community/gpt2", 50257)
LLAMA3 = {"rope_type": "llama3", "rope_theta": 5e5, "factor": 8.0, "low_freq_factor": 1.0}
LLAMA3 |= {"high_freq_factor": 4.0, "original_max_position_embeddings": 128}
YARN = {
    "rope_type": "yarn",
    "rope_theta": 1e6,
    "factor": 4.0,
    "original_max_position_embeddings": 128,
}
LONG = {
    "rope_type": "longrope",
    "short_factor": [1 + i / 4 for i in range(16)],
    "long_factor": [2.0 + i for i in range(16)],
}
LINEAR = {"full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 1e6}}
LINEAR |= {"sliding_attention": {"rope_type": "default", "rope_theta": 2e4}}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
GEMMA = {"head_dim": 32, "num_hidden_layers": 6, "query_pre_attn_scalar": 32, "sliding_window": 8}
WIDE = {"hidden_size": 256, "intermediate_size": 256, "num_attention_heads": 4}

#: Each has its `model_type`, its tokenizer, and what is special in its config.
FAMILIES = {
    "llama2": (
        "llama",
        pieces,
        WIDE | {"num_hidden_layers": 17, "attention_bias": True, "mlp_bias": True},
    ),
    "llama3": (
        "llama",
        functools.partial(byte_level, "llama-bpe"),
        {"rope_parameters": LLAMA3, "tie_word_embeddings": True},
    ),
    "mistral": ("mistral", pieces, {"head_dim": 64, "sliding_window": None, "dtype": "float16"}),
    "mixtral": ("mixtral", pieces, WIDE | {"num_local_experts": 8}),
    "qwen2": ("qwen2", functools.partial(byte_level, "qwen2"), {"rope_parameters": YARN}),
    "qwen3": ("qwen3", SMOL, {"head_dim": 64, "dtype": "float32"}),
    "qwen2_moe": ("qwen2_moe", SMOL, EXPERTS | {"shared_expert_intermediate_size": 96}),
    "qwen3_moe": ("qwen3_moe", SMOL, EXPERTS | {"norm_topk_prob": True}),
    "gemma": ("gemma", GEMMA_PIECES, {"head_dim": 64}),
    "gemma2": ("gemma2", GEMMA_PIECES, GEMMA),
    "gemma3": ("gemma3_text", GEMMA_PIECES, GEMMA | {"rope_parameters": LINEAR}),
    "phi3": ("phi3", pieces, {"rope_parameters": LONG, "original_max_position_embeddings": 256}),
    "gpt2": ("gpt2", GPT2, {"n_ctx": 512}),
}


def save_family(name, folder, **changes):
    model_type, add_tokenizer, special = FAMILIES[name]
    Path(folder).mkdir()
    sizes = {
        "hidden_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "max_position_embeddings": 512,
    }
    if model_type != "gpt2":
        sizes |= {"intermediate_size": 96, "num_key_value_heads": 1}
    sizes |= {"vocab_size": add_tokenizer(folder), "dtype": "bfloat16"}
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder) if name != "gpt2" else None
    for role in ("bos", "eos", "pad") if tokenizer else ():
        sizes[f"{role}_token_id"] = getattr(tokenizer, f"{role}_token_id")
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(model_type, **sizes | special | changes)
    )
    # Weights as small as the initial ones would hide a wrong rotation or norm.
    for weight in model.parameters():
        weight.data += torch.randn(weight.shape) * (
            0.2 if weight.dim() == 1 else weight.shape[-1] ** -0.5
        )
    model.save_pretrained(folder)
    return folder
