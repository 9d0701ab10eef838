import numpy as np
from matplotlib.figure import Figure

from seqarena.pipelines.report.search import search_sections
from seqarena.pipelines.search.records import Standings, Trial, TrialSpec


def sections(count, pause=0.0):
    """Those of a search in which only the learning rate matters, and which paused after its fifth trial."""
    rng, trials = np.random.default_rng(0), []
    for number in range(count):
        rate = float(10 ** rng.uniform(-5, -1))
        settings = {"width": int(rng.choice([16, 32])), "pooling": str(rng.choice(["max", "mean"])), "epochs": 3}
        order = TrialSpec(family="cnn", kind="neural", number=number, settings=settings | {"rate": rate}, seed=0)
        error, ended_at = abs(np.log10(rate) + 3), 1000 + 6 * number + pause * (number > 4)
        scores = {"validation": {"mase": error}, "error": error}
        trials.append(Trial(order=order, status="scored", fit_seconds=6, ended_at=ended_at, **scores))
    race = {"metric": "mase", "winner": "cnn", "why": "", "naive": "naive", "skipped": [], "notes": []}
    return list(search_sections(Standings(trials=trials, finalists=trials[:1], **race)))


def test_the_setting_that_decides_the_score_comes_first_and_a_fixed_one_is_left_out():
    rows = sections(40)[1].rows
    assert (rows[0]["setting"], {row["setting"] for row in rows}) == ("rate", {"rate", "width", "pooling"})
    assert int(rows[0]["importance"].rstrip("%")) > 70


def test_too_few_trials_rank_nothing():
    assert sections(9)[1].rows == []
    assert "No family had the 10 trials" in sections(9)[1].text


def test_the_best_so_far_only_improves_and_a_night_between_two_commands_does_not_count():
    sections(20, pause=36_000)[0].chart(figure := Figure())
    minutes, best = figure.axes[0].lines[1].get_data()
    assert minutes[-1] == (20 * 6 + 30) / 60
    assert (np.diff(best) <= 0).all()
