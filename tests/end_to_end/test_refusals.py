import pytest

from tests import toys
from tests.end_to_end.product import seqarena


@pytest.fixture(scope="module")
def here(tmp_path_factory):
    folder = tmp_path_factory.mktemp("refusals")
    toys.sales().to_csv(folder / "sales.csv", index=False)
    reviews = toys.reviews()
    reviews.loc[3:100, "label"] = ""
    reviews.to_csv(folder / "unlabelled.csv", index=False)
    (folder / "empty.csv").touch()
    (folder / "binary.csv").write_bytes(bytes(range(256)) * 20)
    (folder / "typo.yaml").write_text("data: {path: sales.csv}\nsearch: {budgt: 1m}\n")
    return folder


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run missing.csv", "missing.csv"),
        ("run empty.csv", "is empty"),
        ("run binary.csv", "binary.csv"),
        ("run typo.yaml", "Unknown key 'search.budgt'. Did you mean 'budget'?"),
        ("run sales.csv --budget soon", "search.budget"),
        ("run sales.csv --colour", "--colour"),
        ("run sales.csv --name ../up", "cannot name a model"),
        ("run sales.csv --horizon 500", "500"),
        ("run sales.csv --set families.lstm.widht=8", "Did you mean 'width'?"),
        ("run unlabelled.csv", "column 'label' must be filled in at least 90% of rows"),
        ("run .", "inside the data"),
        ("train sales.csv", "--family"),
        ("predict nothing", "no model 'nothing'"),
    ],
)
def test_bad_input_gets_one_message_and_status_2_before_any_work_goes_to_ray(here, arguments, cause):
    done = seqarena(*arguments.split(), "--json", cwd=here)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr.splitlines()[-1]
    assert done.stderr.count("error:") == 1
    assert "Traceback" not in done.stderr
    assert "Starting Ray" not in done.stderr
