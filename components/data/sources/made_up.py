"""The made-up samples that the manual's how-to pages use: a shop's sales, support tickets and replies to customers.

They draw only on `Random.random`, whose sequence Python keeps the same in every version.
"""

import math
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from random import Random
from typing import TypeVar

Rows = Iterator[Sequence[str]]
T = TypeVar("T")

_FIRST_DAY = date(2025, 1, 6)
_PLANNED_DAYS = 28
_STORES = {"Bath": 0.7, "Leeds": 1.5, "York": 1.0}
_ITEMS = {"bread": (40, 2.4), "coffee": (12, 6.5), "milk": (28, 1.2), "candles": (0.6, 4.0), "kettle": (0.2, 25.0)}
"""Each item's daily sales in York, and its price."""
_WEEKDAYS = (0.85, 0.8, 0.85, 0.95, 1.2, 1.5, 0.85)

_PRODUCTS = (
    "desk lamp",
    "rain jacket",
    "coffee grinder",
    "yoga mat",
    "garden hose",
    "wall clock",
    "backpack",
    "toaster",
)
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
_COMPLAINTS = {
    "late_delivery": (
        "My {product} was due on {day} and is still not here.",
        "Tracking has shown the parcel in transit since {day}.",
        "When will the {product} arrive? I have waited {days} days.",
        "There is no sign of order {order} yet.",
    ),
    "lost_parcel": (
        "The courier says that the {product} was delivered, but I have nothing.",
        "Tracking stopped on {day}, and nobody can find the parcel.",
        "After {days} days I think that my {product} has gone missing.",
        "There is no sign of order {order} yet.",
    ),
    "damaged_item": (
        "The {product} came out of the box cracked.",
        "My {product} stopped working after {days} days.",
        "The package that came on {day} was soaked and crushed.",
    ),
    "return": (
        "I have changed my mind about the {product}. How do I send it back?",
        "Could you email me a return label for order {order}?",
        "The {product} is the wrong colour, so I would like my money back.",
    ),
    "billing": (
        "You charged my card twice on {day}.",
        "The invoice for order {order} shows a price that I never agreed to.",
        "My discount code was not applied to the {product}.",
    ),
    "account": (
        "I have been locked out of my account since {day}.",
        "The link to reset my password never comes.",
        "Please change the email address that you hold for me.",
    ),
}
_SUBJECTS = ("Order {order}", "Help needed", "A question", "Problem", "About my {product}", "Urgent", "")
_ASIDES = (
    "I have shopped with you for {days} years.",
    "I wrote about this on {day} already.",
    "It was meant as a birthday present.",
    "Nobody answered the phone for {days} minutes.",
    "My reference is {order}.",
    "I am at home on {day}, if that helps.",
    "A friend recommended your {product}.",
    "Please reply by {day}.",
)
_SIGN_OFFS = (
    "Thanks in advance.",
    "Kind regards, from flat {days}.",
    "You can ring me on extension {order}.",
    "Sent from my phone.",
    "I hope to hear back soon.",
    "This is very disappointing.",
    "Sorry to trouble you again.",
)
_MISFILED = 0.01
_REPLIES = {
    "shipped": "Good news: your {product} is on its way, and order {order} should reach you on {day}.",
    "delayed": "We are sorry that order {order} is late. Your {product} will now arrive on {day}.",
    "refunded": "We have refunded order {order}. The money for your {product} will be with you by {day}.",
    "ready to collect": "Your {product} is waiting in the shop until {day}. Just quote order {order}.",
}


def shop(first: int, last: int) -> Rows:
    """The sales of the days from `first` up to `last`, and then four weeks of planned prices and promotions."""
    yield "date", "store", "item", "units", "price", "promo"
    for store, size in _STORES.items():
        for item, (usual, price) in _ITEMS.items():
            rng, level, on_offer = Random(f"{store} {item}"), usual * size, False
            for day in range(last + _PLANNED_DAYS):
                if day % 7 == 0:
                    on_offer, level = rng.random() < 0.15, level * (0.975 + 0.05 * rng.random())
                units = _poisson(rng, level * _WEEKDAYS[day % 7] * (1.6 if on_offer else 1))
                if day >= first:
                    cells = str(units) if day < last else "", f"{price * (0.8 if on_offer else 1):.2f}", f"{on_offer:d}"
                    yield str(_FIRST_DAY + timedelta(day)), store, item, *cells


def tickets(first: int, last: int) -> Rows:
    """The tickets from the number `first` up to `last`. Two queues overlap, and a few tickets are in the wrong one."""
    yield "ticket", "created", "customer", "subject", "body", "queue"
    for number in range(first, last):
        rng = Random(number)
        queue = _pick(rng, list(_COMPLAINTS))
        sentences = [_pick(rng, _COMPLAINTS[queue]), _pick(rng, _ASIDES[:4]), _pick(rng, _ASIDES[4:])]
        sentences = [*sorted(sentences, key=lambda _: rng.random()), _pick(rng, _SIGN_OFFS)]
        body = " ".join(sentence.format(**_details(rng)) for sentence in sentences)
        subject, customer = _pick(rng, _SUBJECTS).format(**_details(rng)), f"C{number // 2 + int(9 * rng.random()):04}"
        filed = _pick(rng, list(_COMPLAINTS)) if rng.random() < _MISFILED else queue
        yield f"T{number:04}", str(_FIRST_DAY + timedelta(number // 5)), customer, subject, body, filed


def replies() -> Rows:
    """Records of orders, each with the message that the shop sends about it."""
    yield "prompt", "response"
    rng = Random(0)
    for _ in range(600):
        status, details = _pick(rng, list(_REPLIES)), _details(rng)
        prompt = "order: {order}, item: {product}, status: {status}, day: {day}".format(status=status, **details)
        yield prompt, _REPLIES[status].format(**details)


def _details(rng: Random) -> dict[str, object]:
    numbers = {"order": 1000 + int(9000 * rng.random()), "days": 2 + int(18 * rng.random())}
    return {"product": _pick(rng, _PRODUCTS), "day": _pick(rng, _DAYS), **numbers}


def _pick(rng: Random, choices: Sequence[T]) -> T:
    return choices[int(len(choices) * rng.random())]


def _poisson(rng: Random, mean: float) -> int:
    """How many arrivals, at exponential intervals, fall within `mean`."""
    count = 0
    while (mean := mean + math.log(1 - rng.random())) > 0:
        count += 1
    return count
