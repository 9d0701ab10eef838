import queue
import re
import time

from seqarena.pipelines.experiment.channel import Leaders
from seqarena.pipelines.running.status import RunStatus

LEADERS = Leaders(7, "accuracy", [("hf:[red]mine\x1b[2J", 0.91), ("tfidf", 0.85)], ["gru #2"])


def test_a_silent_run_says_its_stage_its_clock_and_its_leader():
    lines = queue.Queue()
    status = RunStatus(lines.put, live=False, silence=0.01)
    status.stage, status.deadline, status.leaders = (
        "search",
        time.time() + 7200,
        LEADERS._replace(scores=[("cnn", 0.9)]),
    )
    with status:
        line = lines.get(timeout=30)
    clock = r"\d:\d\d gone, \d:\d\d:\d\d left, 7 trials done, running gru #2"
    assert re.fullmatch(rf"  \[search, stage 4 of 7, {clock}; cnn leads with accuracy 0.9000]", line)


def test_a_warning_is_shown_once_and_other_lines_each_time():
    lines = []
    with RunStatus(lines.append, live=False, silence=1000) as status:
        for _ in range(2):
            status.echo("Warning: Few rows.")
            status.echo("Starting Ray.")
        status.warn("Few rows.")
        status.warn("The intervals are too narrow.")
    assert lines == ["Warning: Few rows.", "Starting Ray.", "Starting Ray.", "Warning: The intervals are too narrow."]


def test_the_live_view_draws_the_leaders_and_their_names_stay_text(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    with RunStatus(print, live=True) as status:
        status.stage, status.leaders = "search", LEADERS
    drawn = capsys.readouterr().err
    assert "search, stage 4 of 7" in drawn
    assert "validation accuracy" in drawn
    assert re.search(r"hf:\[red]mine\\x1b\[2J +0.9100", drawn)
