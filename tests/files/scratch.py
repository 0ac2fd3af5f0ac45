"""What the tests of files share. Each runs gkc, which $GKC names, in an empty folder."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

GKC = os.environ["GKC"]


class ScratchTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, Path.cwd())
        os.chdir(folder.name)

    def call(self, command, **options):
        """The command is for the shell, in which `gkc` is the one under test."""
        return subprocess.run(
            ["bash", "-c", f'gkc() {{ "$GKC" "$@"; }}; {command}'],
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
            timeout=120,
            check=False,
        )

    def succeeds(self, command):
        done = self.call(command)
        self.assertEqual(done.returncode, 0, f"{command}: {done.stderr}")
        return done.stdout

    def refuses(self, command, message, **options):
        """And leaves every file as it was."""
        before = snapshot()
        done = self.call(command, **options)
        self.assertEqual(done.returncode, 1, f"{command}: {done.stderr}")
        self.assertIn(message, done.stderr.decode(), command)
        self.assertEqual(snapshot(), before, command)
        return done


def snapshot():
    return {
        path: path.read_bytes() if path.is_file() else path.is_symlink()
        for path in Path().rglob("*")
    }
