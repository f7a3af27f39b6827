"""Two writers of one file."""

import os
import subprocess
import sys

import pytest

import mccoco_gym as mc
from mccoco_gym.data import trace_export
from mccoco_gym.files import atomic, reserved


@pytest.mark.parametrize("links", [True, False])
def test_of_two_writers_the_later_is_refused(links, tmp_path, monkeypatch):
    def unsupported(*paths):
        raise PermissionError

    if not links:
        monkeypatch.setattr(os, "link", unsupported)
    with pytest.raises(ValueError, match="exists"), atomic(tmp_path / "a", overwrite=False) as slow:
        slow.write(b"slow")
        with atomic(tmp_path / "a", overwrite=False) as fast:
            fast.write(b"fast")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"fast"]


def test_an_export_keeps_a_file_that_appears_meanwhile(tmp_path, monkeypatch):
    path = tmp_path / "a.npz"
    monkeypatch.setattr(trace_export, "_write_arrays", lambda *_: path.write_text("another's"))
    with pytest.raises(ValueError, match="exists"):
        trace_export.export_trace(mc.make_env("MCCOCO-Trace-v0", f=[[0, 1]], g=[[[1, 0]]]), path)
    assert path.read_text() == "another's"


def test_a_reservation_ends_with_its_killed_process(tmp_path):
    code = "import pathlib, mccoco_gym.files as f\nwith f.reserved(pathlib.Path('a'), False): input('held\\n')"
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, stdin=pipe, stdout=pipe, text=True) as holder:
        assert holder.stdout.readline() == "held\n"
        with pytest.raises(ValueError, match="another run"), reserved(tmp_path / "a", True):
            pass
        holder.kill()
    with reserved(tmp_path / "a", False):
        pass
    assert not list(tmp_path.iterdir())
