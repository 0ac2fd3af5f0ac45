"""The multi-block heat solver, beside a hand-built CUDA graph of the same launches."""

from ctypes import c_float, c_int, c_void_p

import numpy as np
import torch
from blocks.check import GRAPH, RATE, edges, random_plate, without_halos
from gkrt import Toolchain
from markdown_tables import print_table, verdict
from racing import Contestants, race
from vendor_peers import build_peers

ROWS, COLUMNS, STEPS, BAR = 14, 16, 10, 0.33
PEER = "Hand-built graph"


def measure(toolchain: Toolchain) -> None:
    start = torch.from_numpy(random_plate(ROWS, COLUMNS)).cuda()
    plate, spare = start.clone(), start.clone()
    peer = build_peers("blocks_peer.cu")
    tops, lefts = ((c_int * (n + 1))(*edges(n).tolist()) for n in (ROWS, COLUMNS))
    buffers = c_void_p(plate.data_ptr()), c_void_p(spare.data_ptr())
    peer.build_plate(*buffers, tops, ROWS, lefts, COLUMNS, STEPS, c_float(RATE))
    plans = {"gkc": toolchain.load(GRAPH), "gkc --no-merge": toolchain.load(GRAPH, "--no-merge")}
    for plan in plans.values():
        plan.bind(plate=plate)
        plan.write(steps=np.array(STEPS, np.int32))
    contestants: Contestants = {PEER: peer.run_plate} | {n: p.run for n, p in plans.items()}
    torch.cuda.synchronize()
    times = race(contestants, 21)
    rows = [[f"Heat on {ROWS * COLUMNS} blocks", "Microseconds a step", "÷ hand-built"]]
    results = []
    for name, run in contestants.items():
        ratio = times[name] / times[PEER]
        bar = verdict(str(BAR), ratio <= BAR) if name == "gkc" else ""
        rows.append([name, f"{1e6 * times[name] / STEPS:.1f}", f"{ratio:.3f}{bar}"])
        plate.copy_(start)
        torch.cuda.synchronize()
        run()
        results.append(without_halos(plate.cpu().numpy(), ROWS, COLUMNS)[1:-1, 1:-1])
    print_table(rows)
    for plan in plans.values():
        plan.close()
    if not all(np.array_equal(results[0], other) for other in results):
        raise SystemExit("the plates differ")
