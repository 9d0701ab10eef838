"""The tutorial and the how-to pages, as they are typed. The other pages need a cluster, the Hub or a package index."""

import pytest

from tests.end_to_end.manual import follow
from tests.end_to_end.product import CHECKOUT, free_port


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "parts"),
    [
        ("tutorial", ["Registered airline/1 as champion", "1961-03-01", "[no_better_than_baseline]"]),
        ("how-to/planning", ["Leeds/kettle", "promo", "Promoted: shop/2"]),
        ("how-to/tickets", ["id,label,confidence", "T1000,", "lost_parcel"]),
        ("how-to/production", ['"label"', "Promoted: router/2", "seqarena_requests_total{"]),
    ],
)
def test_a_page_can_be_followed_in_an_empty_folder(page, parts, tmp_path):
    text = (CHECKOUT / "docs" / f"{page}.md").read_text().replace("8000", str(free_port()))
    printed = "".join(printed for _, printed in follow(text, tmp_path))
    assert [part for part in parts if part not in printed] == []
