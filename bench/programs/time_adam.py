"""Adam with one call for each tensor, beside PyTorch's fused Adam in a CUDA graph."""

import torch
from adam.check import GRAPH
from gkrt import Toolchain
from markdown_tables import print_table, verdict
from racing import Contestants, captured, race

MODELS = [
    {"LAYERS": 12, "C": 768, "VOCABULARY": 50257, "POSITIONS": 1024},
    {"LAYERS": 83, "C": 32, "VOCABULARY": 128, "POSITIONS": 64},
]
PEER = "PyTorch, fused"


def tensor_sizes(model: dict[str, int]) -> list[int]:
    """In the order of adam.gk."""
    c = model["C"]
    layer = [c, c, c, c, 3 * c * c, 3 * c, c * c, c, 4 * c * c, 4 * c, 4 * c * c, c]
    return [*layer * model["LAYERS"], model["VOCABULARY"] * c, model["POSITIONS"] * c, c, c]


def time_model(toolchain: Toolchain, model: dict[str, int]) -> None:
    sizes = tensor_sizes(model)
    start, gradient = torch.randn(2, sum(sizes), device="cuda")
    tensors = [part.clone() for part in start.split(sizes)]
    for tensor, part in zip(tensors, gradient.split(sizes), strict=True):
        tensor.grad = part.clone()
    optimiser = torch.optim.Adam(tensors, fused=True, capturable=True)
    contestants: Contestants = {PEER: captured(optimiser.step)}
    plans = {
        "gkc": toolchain.load(GRAPH, **model),
        "gkc --no-merge": toolchain.load(GRAPH, "--no-merge", **model),
    }
    for name, plan in plans.items():
        plan.bind(p=start.clone(), g=gradient)
        plan.run()  # as capturing does
        contestants[name] = plan.run
    times = race(contestants, 21)
    rows = [[f"Adam, {len(sizes):,} tensors, {sum(sizes):,} numbers", "Microseconds", "÷ PyTorch"]]
    for name, seconds in times.items():
        ratio = seconds / times[PEER]
        bar = verdict("1", ratio <= 1) if name == "gkc" else ""
        rows.append([name, f"{1e6 * seconds:.1f}", f"{ratio:.3f}{bar}"])
    print_table(rows)
    for plan in plans.values():
        torch.testing.assert_close(plan.bound["p"], torch.cat(tensors), rtol=1e-5, atol=1e-5)
        plan.close()


def measure(toolchain: Toolchain) -> None:
    for model in MODELS:
        time_model(toolchain, model)
