from itertools import pairwise

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from seqarena.components.text.windows import Template, cover

POST_PROCESSORS = {
    "none": None,
    "bert": processors.BertProcessing(("</s>", 2), ("<s>", 1)),
    "roberta": processors.RobertaProcessing(("</s>", 2), ("<s>", 1)),
    "suffixes": processors.TemplateProcessing(
        single="$A </s> <s>:2", pair="$A </s> $B:1 </s>:1 <s>:2", special_tokens=[("<s>", 1), ("</s>", 2)]
    ),
}


def tokenizer_with(post_processor):
    """It has no unknown token, and drops the letter 'a'."""
    tokenizer = Tokenizer(models.BPE({"<pad>": 0, "<s>": 1, "</s>": 2, "x": 3, "y": 4}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    if post_processor:
        tokenizer.post_processor = post_processor
    return tokenizer


@pytest.mark.parametrize("kind", POST_PROCESSORS)
@pytest.mark.parametrize("texts", [("x y y",), ("x y y", "y x")])
def test_a_filled_template_equals_the_tokenizers_own_encoding(kind, texts):
    tokenizer = tokenizer_with(POST_PROCESSORS[kind])
    template = Template(tokenizer, 16, pair=len(texts) == 2)
    window = template.fill(*(tokenizer.encode(text, add_special_tokens=False).ids for text in texts))
    expected = tokenizer.encode(*texts)
    assert (window.ids, window.segments) == (expected.ids, expected.type_ids)
    assert window.ids[template.leading + sum(map(len, map(template.ids, texts[:-1])))] == template.ids(texts[-1])[0]
    assert template.room == 16 - sum(expected.special_tokens_mask)


def test_no_text_and_no_special_tokens_still_fill_one_position():
    assert len(Template(tokenizer_with(None), 16, pair=False).fill([]).ids) == 1


@pytest.mark.parametrize(("room", "overlap"), [(4, 1), (5, 0), (22, 7)])
def test_windows_cover_every_position_and_overlap(room, overlap):
    for length in range(200):
        spans = cover(length, room, overlap)
        assert set().union(*spans) == set(range(length))
        assert max(map(len, spans)) <= room
        assert all(left.stop - right.start >= overlap for left, right in pairwise(spans))
