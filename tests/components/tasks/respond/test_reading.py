import json

import pandas as pd
import pytest

import seqarena
from seqarena.components.data.tables.dataset import ReadOptions, Roles
from seqarena.components.reading.inputs import read_instances
from seqarena.components.reading.reader import read_dataset, read_frame
from seqarena.components.tasks.respond.task import exchanges
from tests.components.data.test_saved_files import INPUTS
from tests.components.tasks.respond.toys import PAIRS, chat, prepared, write_lines

SPEAKERS = {"system": "system", "user": "human", "assistant": "gpt"}
FORMS = {
    "columns": lambda p, r: {"System": "Be brief.", "Prompt": p, "Completion": r},
    "alpaca": lambda p, r: {"system": "Be brief.", "instruction": p, "input": "", "output": r},
    "openai": lambda p, r: {"messages": chat(p, r, system="Be brief.")},
    "parts": lambda p, r: {
        "messages": chat([{"type": "text", "text": t} for t in (p[:3], p[3:])], r, system="Be brief.")
    },
    "sharegpt": lambda p, r: {
        "id": p,
        "conversations": [{"from": SPEAKERS[m["role"]], "value": m["content"]} for m in chat(p, r, system="Be brief.")],
    },
    "prompt and completion as messages": lambda p, r: {
        "prompt": chat(p, system="Be brief."),
        "completion": [{"role": "assistant", "content": r}],
    },
}


def read(records, tmp_path, task=None, **options):
    return read_dataset(write_lines(tmp_path / "data.jsonl", records), ReadOptions(**options), task)


@pytest.mark.parametrize(
    ("form", "suffix"),
    [*((form, "jsonl") for form in FORMS), ("openai", "csv"), ("parts", "csv"), ("sharegpt", "parquet")],
)
def test_every_form_gives_the_same_conversations_and_the_same_instances(form, suffix, tmp_path):
    records, file = [FORMS[form](*pair) for pair in PAIRS], tmp_path / f"data.{suffix}"
    if suffix == "jsonl":
        write_lines(file, records)
    elif suffix == "csv":
        pd.DataFrame(records).to_csv(file, index=False)
    else:
        pd.DataFrame(records).to_parquet(file)
    dataset = read_dataset(file, ReadOptions())
    assert dataset.task == "respond"
    assert list(exchanges(dataset.frame)) == [[((("system", "Be brief."), ("user", p)), r)] for p, r in PAIRS]
    task = prepared(records).task
    asked = [task.parse(one).messages for one in read_instances(file, "respond", dataset.roles, ReadOptions())]
    assert asked == [(("system", "Be brief."), ("user", prompt)) for prompt, _ in PAIRS]


def test_an_input_follows_its_instruction_and_a_history_goes_before(tmp_path):
    records = [{"instruction": "Say it.", "input": p, "output": r, "history": [["Hi", "Hello"]]} for p, r in PAIRS]
    first, last = next(exchanges(read(records, tmp_path).frame))
    assert first == ((("user", "Hi"),), "Hello")
    assert last[0][-1] == ("user", f"Say it.\n\n{PAIRS[0][0]}")


def test_every_assistant_turn_is_learnt_but_a_greeting_and_one_of_no_weight(tmp_path):
    messages = [{"role": "assistant", "content": "Welcome"}, *chat("a", "A", "b", "B", "c", "C", "thanks")]
    messages[4]["weight"] = 0
    dataset = read([{"messages": messages}] * 2, tmp_path)
    assert [response for _, response in next(exchanges(dataset.frame))] == ["A", "C"]
    assert "Left out the messages after the last response on lines 1, 2." in dataset.notes


@pytest.mark.parametrize(
    ("messages", "mention"),
    [
        (chat("Anyone there?"), "assistant turn.* line 8\\b"),
        ([], "assistant turn.* line 8\\b"),
        ([*chat("Hi"), {"role": "narrator", "content": "Later"}], "line 8 has the unknown role 'narrator'"),
        ([*chat("Hi"), {"role": "assistant", "tool_calls": [{"id": "1"}]}], "line 8 calls a tool"),
        (chat([{"type": "image_url"}], "A cat"), "line 8 has a part of a message that is not text"),
        (["Hi", "Hello"], "line 8 has 'Hi' in place of a message"),
    ],
)
def test_a_conversation_that_cannot_be_learnt_is_refused_with_its_line(messages, mention, tmp_path):
    records = [{"messages": chat(*pair)} for pair in PAIRS]
    records[7] = {"messages": messages}
    with pytest.raises(seqarena.InputError, match=mention):
        read(records, tmp_path)


def test_responses_that_are_labels_get_a_note_and_classify_reads_them():
    file = INPUTS / "chat_messages.jsonl"
    found = seqarena.inspect(file)
    assert found["task"] == "respond"
    assert any("--task classify" in note for note in found["notes"])
    dataset, first = read_dataset(file, ReadOptions(), "classify"), json.loads(file.read_text().splitlines()[0])
    assert dataset.frame.loc[0, ["text", "label"]].tolist() == [m["content"] for m in first["messages"][1:]]
    assert read_instances(file, "classify", dataset.roles, ReadOptions()) == dataset.frame["text"].tolist()


@pytest.mark.parametrize("form", ["columns", "openai"])
def test_generate_learns_the_prompts_too_and_says_so(form, tmp_path):
    dataset = read([FORMS[form](*pair) for pair in PAIRS], tmp_path, "generate")
    assert all(text in dataset.frame["text"][0] for text in PAIRS[0])
    assert "--task respond" in dataset.warnings[0]


GERMAN = [
    (f"{'sehr ' * (i % 7)}guter Hund frisst {p[5:8]}", f"{'very ' * (i % 7)}good dog is with the {r[:-1]}")
    for i, (p, r) in enumerate(PAIRS)
]


@pytest.mark.parametrize(
    ("columns", "rows", "task"),
    [
        (["prompt", "response"], [(p, f"{r} {end}") for p, r in PAIRS[:9] for end in "abcdefghij"], "respond"),
        (["question", "answer"], [(f"what does {r[:-1]} mean", f"that {r}") for _, r in PAIRS], "respond"),
        (["prompt", "completion"], [(r, "yes" if "rice" in r else "no") for _, r in PAIRS], "classify"),
        (["prompt", "response", "label"], [(r, f"so {r}", "rice" in r) for _, r in PAIRS], "classify"),
        (["prompt", "summary"], [(f"it is said that {r}", r) for _, r in PAIRS], "summarize"),
        (["input", "output"], [(f"{de} {i}", en) for i, (de, en) in enumerate(GERMAN)], "translate"),
    ],
)
def test_the_task_is_told_from_the_others(columns, rows, task):
    assert read_frame(pd.DataFrame(rows, columns=columns), ReadOptions()).task == task


def test_a_prompts_rows_stay_together_and_are_one_case_with_all_its_references():
    records = [{"prompt": p, "response": f"{start}{r}", "references": ["x"]} for p, r in PAIRS for start in ("", "so ")]
    parts = prepared(records)
    assert not set(parts.train["text"]) & {*parts.validation["text"], *parts.test["text"]}
    cases, answers = parts.task.cases(parts.test, None), dict(PAIRS)
    assert len(cases.instances) == len(parts.test) // 2 == parts.findings["cases"]["test"]
    assert cases.truth == [[answers[one.text], "x", f"so {answers[one.text]}"] for one in cases.instances]


def test_a_conversation_stays_with_the_row_that_it_goes_on_from():
    more = "and would that be enough for a whole week, do you think?"
    parts = prepared([{"messages": m} for p, r in PAIRS for m in (chat(p, r), chat(p, r, more, "No."))])
    taught = {messages for row in exchanges(parts.train) for messages, _ in row}
    assert not taught & {one.messages for one in parts.task.cases(parts.test, None).instances}


def test_a_file_of_one_conversation_is_one_instance(tmp_path):
    file = write_lines(tmp_path / "one.json", [{"messages": chat("a", "b", "c")}])
    assert read_instances(file, "respond", Roles(), ReadOptions()) == [{"messages": chat("a", "b", "c")}]
