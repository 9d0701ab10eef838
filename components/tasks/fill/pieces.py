"""The readable text of a vocabulary's tokens."""

from collections import defaultdict
from collections.abc import Collection

import torch
from tokenizers import Tokenizer


class Pieces:
    """The text of each token, and which tokens may be offered as candidates for a blank."""

    def __init__(self, tokenizer: Tokenizer, special: Collection[int]) -> None:
        tokens = range(tokenizer.get_vocab_size())
        names = [tokenizer.id_to_token(token) or "" for token in tokens]
        decoded = tokenizer.decode_batch([[token] for token in tokens], skip_special_tokens=False)
        inside = getattr(tokenizer.model, "continuing_subword_prefix", None) or ""
        self.texts: list[str] = [text.strip().removeprefix(inside) for text in decoded]
        visible = [i for i, text in enumerate(self.texts) if text and "\ufffd" not in text and i not in special]
        self.visible = torch.tensor(visible)
        self.openers = torch.tensor([i for i in visible if not (inside and names[i].startswith(inside))])
        """The visible tokens that are not marked as the rest of a word."""

        # A byte-level name is not the token's text: the case of its letters stands for other bytes.
        keys = [
            name if "\ufffd" in text else (text.casefold(), len(name) - len(text))
            for name, text in zip(names, decoded, strict=True)
        ]
        alike = defaultdict(list)
        for token, key in enumerate(keys):
            alike[key].append(token)
        self.twins: list[list[int]] = [alike[key] for key in keys]
        """For each token, the tokens that equal it when letter case is ignored, itself included."""
