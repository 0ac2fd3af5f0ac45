"""A graph that is written a line at a time, beside what NumPy says its outputs are."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "expressions"))
from values import EPSILONS, class_of, from_bytes, rounded, to_bytes


def schedule(command, backend, *flags):
    """The ops of g.gk."""
    words = [*command, "schedule", "g.gk", "--json", f"--target={backend}", *flags]
    return json.loads(subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout)["ops"]


class Sheet:
    def __init__(self, *imports):
        self.lines = [f'import "std/{name}.gk";' for name in imports]
        self.numbers = np.random.default_rng(0)
        self.inputs, self.outputs, self.callees = {}, {}, {}

    def random(self, type, *shape):
        array = self.numbers.normal(size=shape)
        if class_of(type) == 3:
            array = array + 1j * self.numbers.normal(size=shape)
        return self.given(type, array * (5 if class_of(type) == 1 else 1))

    def given(self, type, array):
        """Its name in the graph, and its value in double precision."""
        name, array = f"x{len(self.inputs)}", rounded(array, type)
        self.lines.append(f"input {type} {name}{list(array.shape)};")
        self.inputs[name] = to_bytes(array, type)
        return name, array.astype(np.result_type(array.dtype, np.float64))

    def expect(self, type, wanted, statements, callee=None, units=16):
        """The statements write `$`. If `callee` is given, some op of theirs has that name."""
        name = f"y{len(self.outputs)}"
        self.lines.append(
            f"output {type} {name}{list(wanted.shape)}; {statements}".replace("$", name)
        )
        self.outputs[name] = (type, wanted.copy(), units, self.lines[-1])
        if callee:
            self.callees[len(self.lines)] = callee

    def check(self, command, backend, *flags):
        Path("g.gk").write_text("\n".join(self.lines) + "\n")
        ops = schedule(command, backend)
        for line, callee in self.callees.items():
            names = [op["name"].split("<")[0] for op in ops if op["line"] == line]
            assert callee in names, f"{self.lines[line - 1]} makes {names}"
        for name, data in self.inputs.items():
            Path(name).write_bytes(data)
        files = [f"--in={name}={name}" for name in self.inputs]
        files += [f"--out={name}={name}" for name in self.outputs]
        run = [*command, "run", "g.gk", f"--target={backend}", f"--backend={backend}", "--repeat=2"]
        subprocess.run([*run, *files, *flags], check=True)
        faults = []
        for name, (type, wanted, units, line) in self.outputs.items():
            got = from_bytes(Path(name).read_bytes(), type, wanted.shape)
            error = np.abs(got - wanted).max(initial=0)
            allowed = (2 if type in ("f16", "bf16") else units) * EPSILONS.get(type, 0)
            if not error <= allowed * np.abs(wanted).max(initial=0):
                faults.append(f"{line} is off by {error:.2g}")
        assert not faults, "\n".join(faults)
