#!/usr/bin/env python3
"""small_gpt2.py BUILD BACKEND: runs the example on a small seeded model, in the current folder."""

import json
import sys
from pathlib import Path

import numpy as np
from libraries import attended, gelu, normalised
from safetensors.numpy import save_file

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples/gpt2"))
from model import Model, Toolchain

LAYERS, HEADS, WIDTH, CONTEXT, WORDS = 2, 2, 32, 48, 101


def make_weights():
    shapes = {"wte.weight": (WORDS, WIDTH), "wpe.weight": (CONTEXT, WIDTH)}
    parts = {"attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
    norms = ["ln_f", *(f"h.{layer}.ln_{n}" for layer in range(LAYERS) for n in (1, 2))]
    shapes |= {f"{norm}.{part}": (WIDTH,) for norm in norms for part in ("weight", "bias")}
    for layer in range(LAYERS):
        for name, (rows, columns) in parts.items():
            shapes[f"h.{layer}.{name}.weight"] = (rows * WIDTH, columns * WIDTH)
            shapes[f"h.{layer}.{name}.bias"] = (columns * WIDTH,)
    numbers = np.random.default_rng(0)
    return {
        name: numbers.normal(0, 0.5, shape).astype(np.float32) for name, shape in shapes.items()
    }


def next_logits(weights, tokens):
    def pair(name):
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def project(x, name):
        return x @ pair(name)[0] + pair(name)[1]

    x = weights["wte.weight"][tokens].astype(float) + weights["wpe.weight"][: len(tokens)]
    for h in (f"h.{layer}" for layer in range(LAYERS)):
        q, k, v = np.split(project(normalised(x, *pair(f"{h}.ln_1")), f"{h}.attn.c_attn"), 3, 1)
        x = x + project(attended(q, k, v, HEADS, 0), f"{h}.attn.c_proj")
        hidden = gelu(project(normalised(x, *pair(f"{h}.ln_2")), f"{h}.mlp.c_fc"))
        x = x + project(hidden, f"{h}.mlp.c_proj")
    return weights["wte.weight"] @ normalised(x[-1], *pair("ln_f"))


def save_in_shards(weights):
    shards = {name: f"model-{number % 3}.safetensors" for number, name in enumerate(weights)}
    for shard in set(shards.values()):
        save_file({name: weights[name] for name in weights if shards[name] == shard}, shard)
    Path("model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))


def main():
    weights = make_weights()
    save_in_shards(weights)
    config = {"n_positions": CONTEXT, "vocab_size": WORDS, "n_layer": LAYERS, "n_head": HEADS}
    Path("config.json").write_text(json.dumps(config))
    model = Model(Toolchain(Path(sys.argv[1]), sys.argv[2]), Path.cwd(), "f32")
    constants = [b["size"] for b in model.instance.report["buffers"] if b["kind"] == "const"]
    assert sum(constants) == sum(array.nbytes for array in weights.values())
    for tokens in ([*range(3, 19)], [*range(30, 41)], [5]):
        for token in model.continue_greedily(list(tokens), 32):
            wanted = next_logits(weights, tokens)
            got = model.instance.read("logits", np.empty(WORDS, np.float32))
            np.testing.assert_allclose(got, wanted, atol=1e-4)
            assert token == wanted.argmax()
            tokens.append(token)


if __name__ == "__main__":
    main()
