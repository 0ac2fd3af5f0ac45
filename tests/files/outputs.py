"""A command's outputs appear all or none, and no failed write goes unreported."""

import os
import signal
import subprocess
import unittest
from pathlib import Path
from unittest import mock

from scratch import GKC, ScratchTest, snapshot

RUN = "gkc run g.gkp --in a=a"
PRINTERS = [
    RUN,
    f"{RUN} --hash",
    f"{RUN} --out a=a --out b=-",
    f"{RUN} --out a=a --hash",
    "gkc g.gk --target abstract -o - --depfile g.d --depfile-target t",
    "gkc schedule sum.gk --target host --keep kept",
    "gkc schedule g.gk --frontier",
    "gkc header g.gkp",
    "gkc inspect g.gkp --html",
    "gkc explain g.gkp b",
    "gkc verify g.gkp",
    "gkc profile g.gkp --iterations 1",
    "gkc devices",
    "gkc --help",
    "gkc --version",
]


class Outputs(ScratchTest):
    def setUp(self):
        super().setUp()
        Path("g.gk").write_text(
            "inout u8 a[2]; output u8 b[2]; output u8 big[1 << 20];"
            "b = a; a[0] = b[1]; a[1] = b[0]; big[:] = 7;"
        )
        Path("sum.gk").write_text("state f32 x[9]; output f32 y[]; y = sum(x);")
        Path("a").write_text("xy")
        self.succeeds("gkc g.gk --target host")

    def test_standard_output_that_fails(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        for command in PRINTERS:
            self.refuses(f"{command} >/dev/full", "standard output: No space left")
            self.refuses(f"{command} >&-", "standard output: Bad file descriptor")
            self.refuses(command, "standard output: Broken pipe", stdout=writer)

    def test_runs_stop_once_they_cannot_print(self):
        self.refuses("gkc run sum.gk --backend host --hash --repeat 9 >/dev/full", "run 1 of 9")

    def test_closed_descriptors_that_are_not_needed(self):
        self.succeeds(f"{RUN} --out a=a --out b=b <&- >&- 2>&-")
        self.assertEqual([Path(name).read_text() for name in "ab"], ["yx", "xy"])
        self.assertEqual(list(Path().glob(".*")), [])

    def test_one_of_several_fails(self):
        Path("folder").mkdir()
        Path("loop").symlink_to("loop")
        for path, cause in [
            ("missing/b", "No such file"),
            ("folder", "Is a directory"),
            ("a/b", "Not a directory"),
            ("loop", "Too many levels"),
            ("/dev/full", "No space left"),
            ("b" * 300, "File name too long"),
        ]:
            self.refuses(f"{RUN} --out a=a --out b=new --out big={path}", cause)
            self.refuses(f"gkc sum.gk --target host --keep kept --depfile d -o {path}", cause)
            self.refuses(f"gkc g.gk --target host -o new --depfile {path}", cause)

    def test_limit_on_the_size_of_files(self):
        Path("temporary").mkdir()
        for name in ["big", "big.npy", "big.npz", "big.safetensors"]:
            command = f"ulimit -f 500; {RUN} --out a=a --out b=- --out big={name}"
            self.assertEqual(self.refuses(command, "File too large").stdout, b"")
        for blocks in [1, 14]:
            # gcov's own files would be cut short too.
            limit = f"ulimit -f {blocks}; GCOV_PREFIX=/dev/null TMPDIR=temporary"
            self.refuses(f"{limit} gkc sum.gk --target host --no-cache --depfile d", "error")

    def test_a_kernels_own_write_fails(self):
        Path("k.c").write_text(
            "#include <unistd.h>\nvoid say(_Bool *y) { *y = pwrite(3, y, 1, 1 << 30) > 0; }\n"
        )
        Path("k.gk").write_text(
            'library k { host "k.c"; } kernel k.say(out bool y[]) { effect; }'
            "output bool y[]; y = say();"
        )
        self.succeeds("gkc k.gk --target host; : >log")
        self.refuses("ulimit -f 500; gkc run k.gkp --out y=y 3>log", "File too large")

    def test_two_names_for_one_file(self):
        Path("sub").mkdir()
        Path("here").symlink_to(".")
        Path("dangling").symlink_to("new")
        Path("old").write_text("old")
        Path("soft").symlink_to("old")
        os.link("old", "hard")
        for first, others in [
            ("new", ["./new", "sub/../new", "here/new", "dangling", "$PWD/new"]),
            ("old", ["soft", "hard", "/dev/fd/3 3>>old", "- >>old"]),
        ]:
            for other in others:
                self.refuses(f"{RUN} --out a={first} --out b={other}", "one file")
                self.refuses(
                    f"gkc g.gk --depfile {first} --depfile-target t -o {other}", "one file"
                )
        self.refuses(f"{RUN} --out a=m.npz --out b=./m.npz", "one file")
        self.refuses(f"{RUN} --out a=m.npy --out b=m.npy", "both write m.npy")
        self.refuses(f"{RUN} --out a=m.npz --out a=m.npz", "twice")
        self.refuses(f"{RUN} --out b=old --hash >>old", "one file")
        self.refuses("gkc g.gk --depfile g.gkp", "both write g.gkp")
        self.refuses("gkc schedule sum.gk --target host --keep k -o ./k/gkc_math.h", "one file")

    def test_links_and_descriptors_are_written_through(self):
        Path("link").symlink_to("new")
        Path("log").write_text("log ")
        self.succeeds(f"{RUN} --out a=link --out b=/dev/fd/3 3>>log")
        self.succeeds(f"{RUN} --out a=/proc/self/fd/1 --out b=/dev/stdout >>log")
        self.assertTrue(Path("link").is_symlink())
        self.assertEqual(Path("new").read_text(), "yx")
        self.assertEqual(Path("log").read_text(), "log xyyxxy")

    def start_stalled(self):
        """The pipe is written last, so once it fills, the files are waiting to be renamed."""
        outputs = ["a=a", "big=-", "b=new", "b=late", "b=last"]
        gkc = subprocess.Popen(
            [GKC, "run", "g.gkp", "--in=a=a", *(f"--out={output}" for output in outputs)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self.assertEqual(gkc.stdout.read(1), b"\7")
        return gkc

    def test_a_rename_fails_half_way(self):
        for name in ["late", "last"]:
            before = snapshot()
            gkc = self.start_stalled()
            Path(name).mkdir()
            self.assertIn(f"cannot write {name}: Is a directory", gkc.communicate()[1].decode())
            self.assertEqual(gkc.returncode, 1)
            Path(name).rmdir()
            self.assertEqual(snapshot(), before)

    def test_a_file_system_that_cannot_exchange_names(self):
        Path("nfs.c").write_text(
            "#include <errno.h>\nint renameat2(void) { errno = EINVAL; return -1; }"
        )
        self.succeeds("cc -shared -fPIC nfs.c -o nfs.so")
        settings = {"LD_PRELOAD": "./nfs.so", "ASAN_OPTIONS": "verify_asan_link_order=0"}
        with mock.patch.dict(os.environ, settings):
            self.test_a_rename_fails_half_way()
            self.succeeds(f"{RUN} --out a=a --out b=b")
        self.assertEqual([Path(name).read_text() for name in "ab"], ["yx", "xy"])
        self.assertEqual(list(Path().glob(".*")), [])

    def test_an_interrupt_while_writing(self):
        for number in [signal.SIGTERM, signal.SIGUSR1, signal.SIGALRM]:
            before = snapshot()
            gkc = self.start_stalled()
            gkc.send_signal(number)
            gkc.wait()
            gkc.communicate()
            self.assertEqual(gkc.returncode, -number)
            self.assertEqual(snapshot(), before)


if __name__ == "__main__":
    unittest.main()
