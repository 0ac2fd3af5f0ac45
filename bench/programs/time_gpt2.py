"""One token of GPT-2 in bf16, with 256 cached, beside torch.compile in a CUDA graph."""

import itertools
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gkrt import Toolchain
from markdown_tables import print_table, verdict
from model import Model
from racing import captured, race
from safetensors.torch import load_file
from seeded import write_seeded_model
from torch.nn import functional

CACHED, LAYERS, HEADS, WIDTH, BAR = 256, 12, 12, 768, 0.6
PEER = "torch.compile in a CUDA graph"


def forward(weights: Any, caches: Any, tokens: Any, first: int) -> tuple[Any, Any]:
    def norm(x: Any, name: str) -> Any:
        return functional.layer_norm(
            x, (WIDTH,), weights[f"{name}.weight"], weights[f"{name}.bias"]
        )

    def project(x: Any, name: str) -> Any:
        return torch.addmm(weights[f"{name}.bias"], x, weights[f"{name}.weight"])

    end = first + len(tokens)
    x = weights["wte.weight"][tokens] + weights["wpe.weight"][first:end]
    for layer, (keys, values) in enumerate(caches):
        h = f"h.{layer}"
        joined = project(norm(x, f"{h}.ln_1"), f"{h}.attn.c_attn")
        query, keys[:, :, first:end], values[:, :, first:end] = joined.view(
            1, -1, 3, HEADS, 64
        ).permute(2, 0, 3, 1, 4)
        heard = functional.scaled_dot_product_attention(
            query, keys[:, :, :end], values[:, :, :end], is_causal=first == 0
        )
        x = x + project(heard[0].transpose(0, 1).reshape(-1, WIDTH), f"{h}.attn.c_proj")
        hidden = project(norm(x, f"{h}.ln_2"), f"{h}.mlp.c_fc")
        x = x + project(functional.gelu(hidden, approximate="tanh"), f"{h}.mlp.c_proj")
    logits = functional.linear(norm(x[-1:], "ln_f"), weights["wte.weight"])[0]
    return logits, logits.argmax()


def measure(toolchain: Toolchain) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_seeded_model(Path(folder))
        model = Model(toolchain, Path(folder), "bf16")
        stored = load_file(f"{folder}/model.safetensors")
    weights = {name: tensor.cuda().bfloat16() for name, tensor in stored.items()}
    empty = torch.zeros(1, HEADS, model.context, 64, dtype=torch.bfloat16, device="cuda")
    caches = [(empty.clone(), empty.clone()) for _ in range(LAYERS)]
    prompt = list(range(5, 5 + 100 * CACHED, 100))
    forward(weights, caches, torch.tensor(prompt, device="cuda"), 0)
    model.prefill(prompt)
    token = torch.tensor(model.instance.read("token", np.empty(1, np.int64)), device="cuda")
    compiled = torch.compile(forward, fullgraph=True, dynamic=False)
    peer = captured(lambda: compiled(weights, caches, token, CACHED))
    model.decode(CACHED)
    ours, theirs = model.instance.read("logits", np.empty(model.vocabulary, np.float32)), peer()[0]
    difference = np.linalg.norm(ours - theirs.float().cpu().numpy()) / np.linalg.norm(ours)
    positions = itertools.cycle([CACHED, CACHED + 1])
    contestants = {
        PEER: peer,
        "gkc": lambda: model.instance.run("decode"),
        "gkc, given the same position each time": lambda: model.decode(CACHED),
        "gkc, with a new position each time": lambda: model.decode(next(positions)),
    }
    times = race(contestants, 101)
    model.instance.close()
    rows = [[f"GPT-2 124M, bf16, {CACHED} cached", "Microseconds a token", "÷ torch.compile"]]
    for name, seconds in times.items():
        ratio = seconds / times[PEER]
        bar = verdict(str(BAR), ratio <= BAR) if name == "gkc" else ""
        rows.append([name, f"{1e6 * seconds:.0f}", f"{ratio:.3f}{bar}"])
    print_table(rows)
    print(f"The logits differ by {difference:.1%}.\n")
    if not difference < 0.1:
        raise SystemExit("that is more than bf16 explains")
