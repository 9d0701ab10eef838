"""Small made-up data sets that any model can learn in a second."""

import numpy as np
import pandas as pd

GOOD, BAD = ["great", "lovely", "superb", "fine"], ["awful", "dull", "broken", "poor"]
FILLER = ["the", "film", "was", "really", "a", "plot", "and", "cast", "quite", "story", "its", "ending"]
CITIES, PEOPLE = ["Paris", "Oslo", "Lima", "New York", "Cape Town"], ["Ada", "Omar", "Mei Lin", "Jon"]


def sales(months=96, seed=0):
    """Two shops' monthly sales, with a trend and a season."""
    rng, step = np.random.default_rng(seed), np.arange(months)
    shape = 1 + step / 200 + 0.3 * np.sin(2 * np.pi * step / 12)
    dates = pd.date_range("2015-01-01", periods=months, freq="MS")
    shops = [
        pd.DataFrame({"shop": shop, "month": dates, "sales": (size * shape * rng.normal(1, 0.01, months)).round(2)})
        for shop, size in [("north", 100), ("south", 700)]
    ]
    return pd.concat(shops, ignore_index=True)


def reviews(rows=300, labels=("good", "bad"), seed=0):
    rng = np.random.default_rng(seed)
    kinds = np.arange(rows) % 2
    words = [[*rng.choice(FILLER, rng.integers(3, 8)), rng.choice(BAD if kind else GOOD)] for kind in kinds]
    return pd.DataFrame({"text": [" ".join(rng.permutation(w)) for w in words], "label": [labels[k] for k in kinds]})


TOPICS = {"billing": "invoice", "delivery": "parcel", "fault": "broken", "urgent": "today"}


def tagged(rows=200, seed=0, fewest=1):
    """Each of a text's labels has one word that gives it away."""
    rng = np.random.default_rng(seed)
    labels = [rng.choice(list(TOPICS), rng.integers(fewest, 4), replace=False).tolist() for _ in range(rows)]
    words = [[*rng.choice(FILLER, rng.integers(4, 8)), *map(TOPICS.get, own)] for own in labels]
    return pd.DataFrame({"text": [" ".join(rng.permutation(own)) for own in words], "labels": labels})


def scored(rows=200, seed=0):
    """A text's score is set by one of its words, to within noise."""
    rng, words = np.random.default_rng(seed), BAD + GOOD
    kinds = rng.integers(len(words), size=rows)
    texts = [" ".join(rng.permutation([*rng.choice(FILLER, rng.integers(4, 8)), words[kind]])) for kind in kinds]
    return pd.DataFrame({"text": texts, "score": (kinds / 2 + rng.normal(1, 0.05, rows)).round(2)})


def similar(rows=200, seed=0):
    """Pairs of five words, whose score is about how many of them they share."""
    rng, words, pairs = np.random.default_rng(seed), [*FILLER, *GOOD, *BAD], []
    for shared in rng.integers(6, size=rows):
        drawn = rng.permutation(words)
        pairs.append((" ".join(drawn[:5]), " ".join(rng.permutation(drawn[5 - shared : 10 - shared])), shared + 0.5))
    return pd.DataFrame(pairs, columns=["text_a", "text_b", "score"])


def tickets(rows=240, seed=0):
    """Two tickets a day, from customers who come and go. A fifth have no word that tells their queue."""
    rng, cues = np.random.default_rng(seed), {"billing": "refund", "delivery": "parcel", "fault": "crash"}
    queues, number = rng.choice(list(cues), rows), np.arange(rows)
    filler = [" ".join(f"w{word}x" for word in rng.integers(300, size=7)) for _ in number]
    return pd.DataFrame(
        {
            "ticket": [f"{row:04}" for row in number],
            "created": (np.datetime64("2024-01-01") + number // 2).astype(str),
            "customer": [f"c{row // 5 + rng.integers(3)}" for row in number],
            "subject": ["" if row % 4 == 0 else rng.choice(["Help", "Urgent"]) for row in number],
            "body": [
                words + f" {cues[queue]}" * (rng.random() < 0.8) for words, queue in zip(filler, queues, strict=True)
            ],
            "queue": queues,
        }
    )


def conll(sentences=200, seed=0):
    rng, blocks = np.random.default_rng(seed), []
    for _ in range(sentences):
        rows = [f"{word}\tO" for word in rng.choice(FILLER, 3)]
        for kind, names in [("PER", PEOPLE), ("LOC", CITIES)]:
            rows += [f"{word}\t{'I' if i else 'B'}-{kind}" for i, word in enumerate(rng.choice(names).split())]
            rows.append("visited\tO" if kind == "PER" else ".\tO")
        blocks.append("\n".join(rows))
    return "\n\n".join(blocks) + "\n"


def promotions(days=150, seed=0):
    """Six shops' daily sales, which follow the week and the size of a promotion. The last two rows are a plan."""
    rng, step, shops = np.random.default_rng(seed), np.arange(days + 2), []
    for shop in range(6):
        promotion = np.append(rng.normal(size=days), [-2, 2]).round(2)
        sales = 50 + 3 * promotion + 2 * np.sin(2 * np.pi * step / 7 + shop) + rng.normal(0, 1, days + 2)
        sales[-2:] = np.nan
        dates = pd.date_range("2020-01-01", periods=days + 2)
        shops.append(pd.DataFrame({"shop": f"s{shop}", "day": dates, "sales": sales.round(2), "promotion": promotion}))
    return pd.concat(shops, ignore_index=True)


def reversals(rows=400, seed=0):
    """Pairs whose target is the source in capitals and backwards."""
    rng = np.random.default_rng(seed)
    sources = [list(rng.choice(FILLER, rng.integers(4, 7))) for _ in range(rows)]
    return [(" ".join(words), " ".join(words[::-1]).upper()) for words in sources]


def corpus(lines=600, seed=0):
    """Sentences whose last word follows from their first, which is further back than a short n-gram reaches."""
    rng = np.random.default_rng(seed)
    return "".join(f"{GOOD[n]} is not the same as {BAD[n]} .\n" for n in rng.integers(len(GOOD), size=lines))


def questions(rows=120, seed=0):
    """SQuAD's JSON."""
    rng, articles = np.random.default_rng(seed), []
    for number in range(rows):
        person, city = rng.choice(PEOPLE), rng.choice(CITIES)
        context = f"On day {number} {person} flew to {city} and saw the {rng.choice(FILLER)} there."
        asked = [
            {
                "id": f"{number}{word}",
                "question": question,
                "answers": [{"text": text, "answer_start": context.find(text)}],
            }
            for word, question, text in [("who", "Who flew?", str(person)), ("where", "Where to?", str(city))]
        ]
        articles.append({"title": f"Day {number}", "paragraphs": [{"context": context, "qas": asked}]})
    return {"version": "1.1", "data": articles}
