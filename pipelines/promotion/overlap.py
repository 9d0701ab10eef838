"""Which held-out text a version has seen, judged from the text itself by the rule that also splits it."""

from seqarena.components.tasks.generate.overlap import unseen_text
from seqarena.components.tasks.text.overlap import unseen_rows

__all__ = ["unseen_rows", "unseen_text"]
