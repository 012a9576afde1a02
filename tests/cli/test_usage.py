"""The command line's own syntax."""

import re

import pytest

from tests.support import ROOT


def test_version(tilusc):
    assert re.fullmatch(r"tilusc \d+\.\d+\.\d+\n", tilusc("--version").stdout)


def test_every_flag_of_the_help_is_documented(tilusc):
    flags = re.findall(r"^  (-[-\w]+)", tilusc("--help").stdout, re.MULTILINE)
    page = (ROOT / "docs/command-line.md").read_text()
    assert "--emit" in flags
    assert [flag for flag in flags if f"`{flag}" not in page] == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Usage:"),
        ("run", "no FILE"),
        ("chek scale.tls", "unknown command 'chek'; did you mean 'check'?"),
        ("rnu --device sim scale.tls", "unknown command 'rnu'; did you mean 'run'?"),
        ("help", "did you mean '--help'?"),
        ("scale.tls \u2013emit ptx", "did you mean '--emit'?"),
        ("\u2014emit ptx scale.tls", "did you mean '--emit'?"),
        ("scale.tls --emit pxt", "did you mean 'ptx'?"),
        ("scale.tls --arch sm90a", "did you mean 'sm_90a'?"),
        ("scale.tls --arch sm_70", "not 'sm_70'\n"),
        ("scale.tls --kernal A", "did you mean '--kernel'?"),
        ("scale.tls -arch sm_80", "did you mean '--arch'?"),
        ("scale.tls --arch sm_75", "sm_120 or sm_120a, not 'sm_75'"),
        ("scale.tls --emit", "--emit needs a value"),
        ("scale.tls --timings=1", "takes no value"),
        ("scale.tls -D tile", "expected -D NAME=VALUE"),
        ("scale.tls -Dtile=1 -D tile=2", "'tile' is given twice"),
        ("scale.tls copy.tls", "expected one FILE"),
        ("scale.tls n=4", "bind a constant with -D n=4"),
        ("scale.tls --bench", "only for 'tilusc run'"),
        ("scale.tls -o scale.tls", "would overwrite"),
        ("run scale.tls -o out", "only for compiling"),
        ("run scale.tls --seed -1", "whole number"),
        ("run scale.tls --device sim --bench", "needs a GPU"),
    ],
)
def test_wrong_usage(tilusc, words, message):
    result = tilusc(words, status=2)
    assert message in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(("path", "reason"), [("absent.tls", "No such file"), (".", "Is a directory")])
def test_unreadable_file(tilusc, path, reason):
    assert f"cannot read '{path}': {reason}" in tilusc(path, status=1).stderr
