"""Small families, batches and texts for the tests in this folder."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from seqarena.components.core import catalog
from seqarena.components.core.family import Backbone, Family, Mode, TokenEncoder
from seqarena.components.decoding.writer import Writer

WIDTH = 16
TEXTS = ["The cat sat on the mat.", "The dog sat on the log, twice.", "Cats and dogs are walking.", "这家店很好吃"] * 2


def family(name: str) -> Family[Any]:
    module, attribute = catalog.FAMILIES[name].split(":")
    found: Family[Any] = getattr(import_module(f"seqarena.components.{module}"), attribute)()
    return found


def config(name: str, **settings: Any) -> Any:
    return family(name).Config.parse({"width": WIDTH, **settings})


def backbone(name: str, mode: Mode = "encode", **settings: Any) -> Backbone:
    torch.manual_seed(0)
    return family(name).backbone(config(name, **settings), mode).eval()


def writer_config(name: str, mode: Mode, **settings: Any) -> Any:
    return family(name).writer_config(mode).parse({"width": WIDTH, **settings})


def writer(name: str, mode: Mode, texts: Sequence[str] = TEXTS, **settings: Any) -> Writer:
    torch.manual_seed(0)
    return family(name).writer(writer_config(name, mode, **settings), mode, texts).eval()


def batch(rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
    """Ids, padded with a real token, and their mask."""
    ids = pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=-1)
    return ids.where(ids >= 0, 3), ids >= 0


def padded(*lengths: int, width: int = WIDTH) -> tuple[Tensor, Tensor]:
    """Random vectors, in the padding too, and their mask."""
    x = torch.randn(len(lengths), max(lengths), width, generator=torch.Generator().manual_seed(1))
    return x, torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]


def tokenize(encoder: TokenEncoder, *texts: str | tuple[str, str]) -> tuple[Tensor, Tensor, Tensor]:
    """Ids, segments and mask."""
    encodings = encoder.tokenizer.encode_batch(list(texts))
    ids, segments, mask = (
        pad_sequence([torch.tensor(getattr(encoding, field)) for encoding in encodings], batch_first=True)
        for field in ("ids", "type_ids", "attention_mask")
    )
    return ids, segments, mask.bool()
