from typing import NamedTuple

import pytest

from mixdyn.cli import main


class Done(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        words = [word for a in arguments for word in (a.split() if isinstance(a, str) else a)]
        return Done(main(words), *capsys.readouterr())

    return run
