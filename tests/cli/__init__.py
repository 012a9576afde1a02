import os
import subprocess

from tests.support import build_dir


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def start(words, before=None, **environment):
    command = [build_dir() / "tilusc", *words.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=os.environ | environment, preexec_fn=before, errors="replace", **pipes)


def finish(process, status):
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == status, errors
    return errors


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".jsonl"}
