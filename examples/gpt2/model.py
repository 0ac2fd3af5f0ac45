"""Drives gpt2.gk: tokens in, and tokens out."""

import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1]))
from gkrt import Toolchain

GRAPH = Path(__file__).with_name("gpt2.gk")
PUBLISHED = "openai-community/gpt2"


def find_model(name: str) -> Path:
    """A folder as it is; else that model of the Hugging Face hub, which is downloaded once."""
    if Path(name).is_dir():
        return Path(name).resolve()
    from huggingface_hub import hf_hub_download

    files = ["config.json", "tokenizer.json", "model.safetensors"]
    return [Path(hf_hub_download(name, file)) for file in files][-1].parent


class Model:
    def __init__(self, toolchain: Toolchain, folder: Path, type: str, *flags: str) -> None:
        config = json.loads((folder / "config.json").read_text())
        self.context, self.vocabulary = config["n_positions"], config["vocab_size"]
        self.chunk = np.gcd(64, self.context // 2)
        index = folder / "model.safetensors.index.json"
        self.instance = toolchain.load(
            GRAPH,
            *flags,
            WEIGHTS=index if index.exists() else folder / "model.safetensors",
            T=type,
            LAYERS=config["n_layer"],
            HEADS=config["n_head"],
            CHUNK=self.chunk,
        )

    def prefill(self, prompt: Sequence[int]) -> None:
        for start in range(0, len(prompt), self.chunk):
            part = np.array(prompt[start : start + self.chunk], np.int64)
            self.instance.write(prompt=np.pad(part, (0, self.chunk - len(part))))
            self.instance.write(
                start=np.array(start, np.int32), length=np.array(len(part), np.int32)
            )
            self.instance.run("prefill")

    def decode(self, position: int) -> None:
        self.instance.write(position=np.array(position, np.int32))
        self.instance.run("decode")

    def continue_greedily(self, prompt: Sequence[int], count: int) -> Iterator[int]:
        if not prompt or len(prompt) + count > self.context:
            raise ValueError(f"a prompt and what follows it are 1 to {self.context} tokens")
        self.prefill(prompt)
        for made in range(count):
            if made > 0:
                self.decode(len(prompt) + made - 1)
            yield int(self.instance.read("token", np.empty((), np.int64)))
