"""An encoder's attention over one window, with a readable label for each token."""

import torch

from seqarena.components.core.family import TokenEncoder
from seqarena.components.core.task import Attention
from seqarena.components.text.windows import Window


@torch.no_grad()
def self_attention(encoder: TokenEncoder, window: Window) -> Attention | None:
    """Return the attention weights of each layer, or None for an encoder that has no attention."""
    device = next(encoder.parameters()).device
    layers = encoder.attention(torch.tensor(window.ids, device=device), torch.tensor(window.segments, device=device))
    if not layers:
        return None
    # Decoding turns a byte-level token into text; one that is only a space or part of a character keeps its name.
    tokenizer = encoder.tokenizer
    labels = [
        tokenizer.decode([token], skip_special_tokens=False).strip("\ufffd \n") or str(tokenizer.id_to_token(token))
        for token in window.ids
    ]
    return Attention(labels, labels, [layer.float().cpu().numpy() for layer in layers])
