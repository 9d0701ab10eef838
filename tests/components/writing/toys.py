"""Small problems of writing that any working model solves."""

import random

from tests.components.text.toys import dataset

NUMBERS = {"eins": "one", "zwei": "two", "drei": "three", "vier": "four", "fünf": "five", "sechs": "six"}
TINY = {"width": 32, "layers": 1, "dropout": 0.0, "learning_rate": 0.01, "batch_tokens": 192, "vocabulary": 400}


def pairs(sources, targets, task="translate"):
    references = [[target] if isinstance(target, str) else target for target in targets]
    return dataset(task, text=sources, target=[texts[0] for texts in references], references=references)


def counting(rows=300):
    rng = random.Random(0)
    sources = [rng.sample(list(NUMBERS), k=rng.randint(4, 5)) for _ in range(rows)]
    return pairs([" ".join(words) for words in sources], [" ".join(map(NUMBERS.get, words)) for words in sources])


def running(text):
    return dataset("generate", text=text.splitlines(keepends=True))


def echoes(lines=400):
    """Each line ends as it began, which is further back than the n-gram sees."""
    words = random.Random(0).choices(list(NUMBERS), k=lines)
    return running("".join(f"{word} and then {word}.\n" for word in words))
