import pandas as pd
import pytest

import seqarena


def test_a_tagger_of_segmented_words_refuses_raw_text_of_their_script():
    names = [chr(0x4E00 + number) + chr(0x5E00 + number) for number in range(60)]
    rows = pd.DataFrame({"tokens": [[name, "访问", "北京"] for name in names], "tags": [["B-PER", "O", "B-LOC"]] * 60})
    model = seqarena.fit(rows, family="lookup").model
    assert model.predict({"tokens": ["访问", "北京"]})[0]["tags"] == ["O", "B-LOC"]
    with pytest.raises(seqarena.InputError, match="Send this model 'tokens'"):
        model.predict("他访问北京")
