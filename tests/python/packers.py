"""Quantized weights, packed here from the libraries' layouts, with the values that they stand for.

Each packer gives a `quantization_config`, the stored tensors of the module "layer", and the dense
tensors in float32.
"""

import json

import ml_dtypes
import numpy as np

E2M1 = np.arange(16, dtype="u1").view(ml_dtypes.float4_e2m1fn).astype("f4")
FP8 = ml_dtypes.float8_e4m3fn
random = np.random.default_rng(0)


def codes(bits, *shape, low=0):
    return random.integers(low, 2**bits, shape, "u1")


def scales(*shape, dtype="f2"):
    return random.uniform(-2, 2, shape).astype(dtype)


def stream(values, bits, dtype="i4"):
    """Along the last axis, low bits first."""
    spread = np.unpackbits(values[..., None], axis=-1, count=bits, bitorder="little")
    return np.packbits(spread.reshape(*values.shape[:-1], -1), -1, "little").view(dtype)


def blocks(grid, rows, columns, shape):
    return grid.astype("f4").repeat(rows, -2).repeat(columns, -1)[..., : shape[-2], : shape[-1]]


def text(value):
    return np.frombuffer(json.dumps(value).encode(), "u1")


def module(config, tensors, values):
    tensors = {f"layer.{name}": np.asarray(each, order="C") for name, each in tensors.items()}
    return config, tensors, {"layer.weight": values}


def gptq(shape, bits=4, group=32, version="gptq", act_order=False, word="i4"):
    outputs, inputs = shape
    count = -(-inputs // group)
    q, z, s = codes(bits, *shape), codes(bits, count, outputs, low=1), scales(count, outputs)
    groups = np.arange(inputs, dtype="i4") // group
    groups = random.permutation(groups) if act_order else groups
    tensors = {"qweight": stream(q, bits, word).T, "scales": s, "g_idx": groups}
    tensors["qzeros"] = stream(z - (version == "gptq"), bits, word)
    config = {"quant_method": "gptq", "bits": bits, "group_size": group}
    values = (q.astype("f4") - z[groups].T) * s[groups].T
    return module(config | {"checkpoint_format": version}, tensors, values)


def awq(shape, group=32):
    outputs, inputs = shape
    q, z = codes(4, inputs, outputs), codes(4, inputs // group, outputs)
    s = scales(*z.shape)

    def words(values):
        return stream(values.reshape(len(values), -1, 8)[..., [0, 2, 4, 6, 1, 3, 5, 7]].copy(), 4)

    tensors = {"qweight": words(q)[..., 0], "qzeros": words(z)[..., 0], "scales": s}
    config = {"quant_method": "awq", "bits": 4, "group_size": group, "version": "GEMM"}
    return module(config, tensors, ((q.astype("f4") - z.repeat(group, 0)) * s.repeat(group, 0)).T)


def fp8(shape, block=(48, 128)):
    w = scales(*shape, dtype=FP8)
    grid = (-(-length // side) for length, side in zip(shape[-2:], block, strict=True))
    s = scales(*shape[:-2], *grid, dtype="f4")
    config = {"quant_method": "fp8", "weight_block_size": block}
    tensors = {"weight": w, "weight_scale_inv": s, "input_scale": scales()}
    return module(config, tensors, w.astype("f4") * blocks(s, *block, shape))


def mlx(shape, bits=4, own_settings=False):
    q = codes(bits, *shape)
    s, b = (scales(shape[0], shape[1] // 32, dtype=ml_dtypes.bfloat16) for _ in "sb")
    config = {"group_size": 32, "bits": bits}
    config = {"group_size": 64, "bits": 2, "layer": config} if own_settings else config
    values = q * blocks(s, 1, 32, shape) + blocks(b, 1, 32, shape)
    return module(config, {"weight": stream(q, bits, "u4"), "scales": s, "biases": b}, values)


def modelopt(shape):
    q, s, whole = codes(4, *shape), scales(shape[0], shape[1] // 16, dtype=FP8), scales(dtype="f4")
    tensors = {"weight": stream(q, 4, "u1"), "weight_scale": s, "weight_scale_2": whole}
    values = E2M1[q] * (blocks(s, 1, 16, shape) * whole)
    return module({"quant_method": "modelopt", "quant_algo": "NVFP4"}, tensors, values)


def comfy_nvfp4(shape):
    _, stored, dense = modelopt(shape)
    plain = stored["layer.weight_scale"]
    row, column = np.indices(plain.shape)
    tiled = np.zeros((-(-shape[0] // 128) * 128, -(-plain.shape[1] // 4) * 4), FP8)
    tile = row // 128 * (tiled.shape[1] // 4) + column // 4
    tiled.flat[tile * 512 + row % 32 * 16 + row % 128 // 32 * 4 + column % 4] = plain
    packed = stored["layer.weight"]
    stored |= {"layer.weight": packed << 4 | packed >> 4, "layer.weight_scale": tiled}
    return None, stored | {"layer.comfy_quant": text({"format": "nvfp4"})}, dense


def comfy_old(shape):
    w, s = scales(*shape, dtype=FP8), scales(dtype="f4")
    _, stored, dense = module(None, {"weight": w, "scale_weight": s}, w.astype("f4") * s)
    return None, stored | {"scaled_fp8": np.zeros(0, FP8)}, dense


def gpt_oss(shape):
    q = codes(4, 2, shape[0], shape[1] // 32, 32)
    s = random.integers(120, 130, q.shape[:-1], "u1")
    values = (E2M1[q] * 2 ** (s[..., None] - np.float32(127))).reshape(2, *shape).swapaxes(1, 2)
    stored = {"layer.up_proj_blocks": stream(q, 4, "u1"), "layer.up_proj_scales": s}
    return {"quant_method": "mxfp4"}, stored, {"layer.up_proj": values}
