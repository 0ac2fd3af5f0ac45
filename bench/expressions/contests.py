"""The measurements, which need NumPy and PyTorch."""

import ctypes
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from gkrt import Toolchain
from markdown_tables import print_table, verdict
from racing import Contestants, captured, race
from solvers import solve_in_numpy, torch_solver

HERE = Path(__file__).resolve().parent
GPU_BARS = {512: 0.6, 2048: 0.6}
HOST_SIZE, NUMPY_BAR, BANDWIDTH_BAR = 2048, 3, 0.85
STREAMED = 1 << 28
FORMS = {"torch.compile, in place": True, "torch.compile, new tensors": False}


def time_solvers(toolchain: Toolchain, device: str, size: int) -> dict[str, float]:
    iterations, turns = (100, 25) if device == "cuda" else (20, 5)
    b = torch.rand(size, size, dtype=torch.float64, device=device)
    solution = torch.empty_like(b)
    peers: Contestants = {name: torch_solver(b, iterations, form) for name, form in FORMS.items()}
    if device == "cpu":
        peers["NumPy"] = partial(solve_in_numpy, b.numpy(), iterations)
    plans = {
        name: toolchain.load(HERE / "solve.gk", *flags, N=size, ITERATIONS=iterations)
        for name, flags in {"gkc": [], "gkc --no-fuse": ["--no-fuse"]}.items()
    }
    for plan in plans.values():
        plan.bind(b=b, x=solution)
        plan.run()
        for peer in peers.values():
            torch.testing.assert_close(solution, torch.as_tensor(peer()), rtol=1e-8, atol=1e-8)
    times = race({**{name: plan.run for name, plan in plans.items()}, **peers}, turns)
    for plan in plans.values():
        plan.close()
    return {name: 1e6 * seconds / iterations for name, seconds in times.items()}


def ratio_to_torch(times: dict[str, float], bar: float) -> str:
    ratio = times["gkc"] / min(times[name] for name in FORMS)
    return f"{ratio:.3f}" + verdict(str(bar), ratio <= bar)


def time_streams(toolchain: Toolchain) -> None:
    a, b, y = (torch.rand(STREAMED, device="cuda") for _ in range(3))
    total = torch.empty((), device="cuda")
    torch.cuda.synchronize()
    plan = toolchain.load(HERE / "stream.gk", N=STREAMED)
    plan.bind(a=a, b=b, y=y, total=total)
    plan.run("pointwise")
    plan.run("sum")
    torch.testing.assert_close([y, total], [2 * a + b, a.double().sum().float()], rtol=2e-7, atol=0)
    # Each with the number of tensors that it reads or writes.
    ops: dict[str, tuple[Callable[[], object], int]] = {
        "Copy, gkc": (partial(plan.run, "copy"), 2),
        "Copy, the driver's": (lambda: (y.copy_(a), torch.cuda.synchronize()), 2),
        "y = 2 * a + b, gkc": (partial(plan.run, "pointwise"), 3),
        "y = 2 * a + b, PyTorch": (captured(lambda: torch.add(b, a, alpha=2, out=y)), 3),
        "sum(a), gkc": (partial(plan.run, "sum"), 1),
        "sum(a), PyTorch": (captured(a.sum), 1),
    }
    times = race({name: run for name, (run, _) in ops.items()}, 25)
    plan.close()
    rates = {name: ops[name][1] * a.nbytes / seconds for name, seconds in times.items()}
    copy = max(rate for name, rate in rates.items() if name.startswith("Copy"))
    rows = [[f"{STREAMED:,} f32", "TB/s", "÷ the faster copy"]]
    for name, rate in rates.items():
        has_bar = name.endswith("gkc") and not name.startswith("Copy")
        bar = verdict(str(BANDWIDTH_BAR), rate / copy >= BANDWIDTH_BAR) if has_bar else ""
        rows.append([name, f"{rate / 1e12:.2f}", f"{rate / copy:.3f}{bar}"])
    print_table(rows)


def time_gpu(build: Path) -> None:
    if not torch.cuda.is_available():
        print("SKIP: cuda: PyTorch finds no GPU")
        return
    print(f"Array expressions on {torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    toolchain = Toolchain(build, "cuda")
    times = {size: time_solvers(toolchain, "cuda", size) for size in GPU_BARS}
    rows = [["Microseconds an iteration", *(f"{size}²" for size in times)]]
    rows += [[name, *(f"{own[name]:.1f}" for own in times.values())] for name in times[512]]
    rows.append(["gkc ÷ torch.compile", *map(ratio_to_torch, times.values(), GPU_BARS.values())])
    print_table(rows)
    time_streams(toolchain)


def keep_freed_memory() -> None:
    """Otherwise glibc unmaps PyTorch's temporaries, and page faults take most of its time."""
    trim_threshold, most_mappings = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
    ctypes.CDLL(None).mallopt(most_mappings, 0)


def time_host(build: Path) -> None:
    keep_freed_memory()
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    print(f"Array expressions on {torch.get_num_threads()} CPUs, PyTorch {torch.__version__}")
    times = time_solvers(Toolchain(build, "host"), "cpu", HOST_SIZE)
    speed_up = times["NumPy"] / times["gkc"]
    rows = [["Microseconds an iteration", f"{HOST_SIZE}²"]]
    rows += [[name, f"{microseconds:,.0f}"] for name, microseconds in times.items()]
    rows.append(["gkc ÷ torch.compile", ratio_to_torch(times, 1)])
    rows.append(["NumPy ÷ gkc", f"{speed_up:.2f}" + verdict(str(NUMPY_BAR), speed_up >= NUMPY_BAR)])
    print_table(rows)
