import sys
import threading
import time
from types import SimpleNamespace

import pytest

import numerics as nm
from numerics import progress
from numerics.progress import TimeLeft


def notices(fraction_at, seconds):
    """What a job says, and when, if it reports its progress once a second."""
    now, said = 0, {}
    estimate = TimeLeft(lambda: now)
    for now in range(1, seconds):
        estimate.update(fraction_at(now))
        said |= {now: notice} if (notice := estimate.notice()) else {}
    return said


def test_a_job_of_hours_says_so_at_once_and_then_seldom():
    said = notices(lambda t: t / 18_000, 18_000)
    assert said[11] == "0% done, about 5 hours left"
    assert 5 < len(said) < 25


def test_a_short_job_is_silent():
    assert notices(lambda t: t / 300, 300) == {}


def test_a_quick_first_stage_or_reused_points_do_not_hide_the_hours():
    said = notices(lambda t: min(t / 3, 1) * 0.5 + t / 36_000, 30)
    assert said == {11: "50% done, about 5 hours left"}


def test_reused_points_alone_give_no_estimate():
    assert notices(lambda t: 0.9, 100) == {
        61: "90% done after 61 seconds, and the rest may take long"
    }


def test_one_slow_point_gives_an_estimate():
    assert notices(lambda t: t // 30 / 1000, 50) == {30: "0% done, about 8 hours left"}


def test_a_job_that_cannot_tell_says_that():
    assert list(notices(lambda t: 0, 100).values()) == [
        "no part is done after 61 seconds, so the whole may take long"
    ]


def test_the_notice_needs_no_terminal(monkeypatch):
    monkeypatch.setattr(progress, "REFRESH", 0.001)
    monkeypatch.setattr(progress, "SETTLED", 0.0)
    notes = []
    with progress.progress_bar("Running", notes.append):
        while not notes:
            time.sleep(0.01)
    assert notes[0].startswith("Running: no part is done")


@pytest.fixture
def notebook(monkeypatch):
    """The lines that a notebook would show, as far as IPython's interface goes."""
    lines = []
    output = SimpleNamespace(update=lambda data, raw: lines.append(data["text/plain"]))
    modules = {
        "ipykernel": SimpleNamespace(),
        "IPython": SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=True)),
        "IPython.display": SimpleNamespace(display=lambda *_, **__: output),
    }
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setattr(progress, "REFRESH", 0.001)
    monkeypatch.setattr(progress, "DELAY", 0.0)
    # The tests' own threads and processes must count as a user's.
    monkeypatch.setattr(threading, "main_thread", threading.current_thread)
    return lines


def test_a_notebook_shows_compiling_and_the_work_and_then_nothing(notebook):
    activation = f"max(x, x/{time.time_ns() % 10**9})"  # which no cache holds
    nm.simulate(nm.Mixture.xor(100, 0.3), nm.Network.random(2, 100, activation), nm.SGD(0.1), [500])
    assert any("compiling" in line for line in notebook)
    assert any(line.startswith("SGD") and "%" in line for line in notebook)
    assert notebook[-1] == ""


def test_a_callers_own_progress_takes_the_place_of_the_bar(notebook):
    fractions = []
    problem = nm.Mixture.xor(100, 0.3), nm.Network.random(2, 100), nm.SGD(0.1), [100]
    nm.integrate(*problem, progress=fractions.append)
    assert (notebook, fractions[-1]) == ([], 1)


def test_a_terminal_shows_a_bar_and_a_pipe_none(monkeypatch, capsys):
    monkeypatch.setattr(progress, "REFRESH", 0.001)
    monkeypatch.setattr(progress, "DELAY", 0.0)
    monkeypatch.setattr(threading, "main_thread", threading.current_thread)
    monkeypatch.setenv("TERM", "xterm")

    @progress.shown("Waiting")
    def wait(progress=None):
        if progress:
            progress(0.5)
        time.sleep(0.5)

    wait()
    assert not capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    wait()
    assert "[############............] 50%" in capsys.readouterr().err
