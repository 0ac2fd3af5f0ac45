#!/usr/bin/env python3
"""Continue a prompt with GPT-2, taking the likeliest token each time."""

import argparse
import sys
from pathlib import Path

from model import PUBLISHED, Model, find_model
from tokenizers import Tokenizer

sys.path.append(str(Path(__file__).resolve().parents[1]))
from gkrt import Toolchain, add_options


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("prompt")
    parser.add_argument("--model", default=PUBLISHED, help="a folder, or a name on the hub")
    parser.add_argument("--tokens", type=int, default=32)
    parser.add_argument("--type", choices=["f32", "f16", "bf16"], default="f32")
    parser.add_argument("--device-memory", metavar="SIZE", help="the most to take on a GPU")
    options = parser.parse_args()
    flags = [f"--device-memory={options.device_memory}"] if options.device_memory else []
    try:
        folder = find_model(options.model)
        tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text(encoding="utf-8"))
        # Version 1 encodes only after this step. transformers installs an earlier one, without it.
        if hasattr(tokenizer, "compile"):
            tokenizer = tokenizer.compile()
        prompt = tokenizer.encode(options.prompt).ids
        model = Model(Toolchain(options.build, options.backend), folder, options.type, *flags)
        print(tokenizer.decode([*prompt, *model.continue_greedily(prompt, options.tokens)]))
    except (OSError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
