import shutil

import pandas as pd
import pytest
import torch
import transformers

import seqarena
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.families.pretrained.files import Checkpoint
from seqarena.components.reading.reader import read_frame
from seqarena.components.tasks.respond import choice
from seqarena.components.tasks.respond.examples import ConversationTokenizer, examples_of
from seqarena.components.tasks.respond.imported import Responder
from seqarena.components.tasks.respond.schema import RespondSpec
from seqarena.components.tasks.respond.task import CHAT, exchanges
from seqarena.components.training.context import FitContext
from seqarena.components.writing import teacher_forcing
from tests.components.imported.tiny import edit
from tests.components.tasks.respond.toys import PAIRS, chat, fitted, prepared, prepared_pairs, write_chat_model

CONVERSATIONS = [chat("the cat"), chat("a dog", "sat.", "on what", system="be brief")]


@pytest.fixture(scope="module")
def parts():
    return prepared_pairs()


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {kind: write_chat_model(tmp_path_factory.mktemp(kind), kind) for kind in ("llama", "gpt2", "t5")}


@pytest.fixture(scope="module")
def untuned(parts, folders):
    return fitted(parts, "untuned", model=str(folders["llama"])).bundle


def new_writer(parts, folder):
    learner = catalog.learner(parts.task, f"hf:{folder}")
    return learner.new_writer([], learner.Config(train_embeddings=True), FitContext("chrf"), CHAT).eval()


def examples(writer, *conversations):
    frame = read_frame(pd.DataFrame({"messages": conversations}), ReadOptions(), "respond").frame
    return examples_of(ConversationTokenizer(writer)(list(exchanges(frame))))


def test_a_network_from_scratch_beats_the_nearest_prompt(parts):
    tiny = {"width": 32, "dropout": 0.0, "embedding_dropout": 0.0, "learning_rate": 0.02, "vocabulary": 400}
    learnt, nearest = fitted(parts, "gru", **tiny, batch_tokens=128, epochs=20), fitted(parts, "nearest")
    assert list(learnt.scorecard.metrics) == ["chrf", "bleu", "exact_match"]
    assert learnt.scorecard.metrics["exact_match"] > 0.7 > nearest.scorecard.metrics["exact_match"]
    assert learnt.bundle.predict([PAIRS[0][0]]) == learnt.bundle.predict([{"messages": chat(PAIRS[0][0])}])
    assert "".join(learnt.bundle.stream(PAIRS[0][0])) == PAIRS[0][1]


def test_nearest_answers_as_the_most_similar_prompt_did_and_says_that_it_stores_text(parts, tmp_path):
    fitted(parts, "nearest").bundle.save(tmp_path / "bundle")
    bundle, (prompt, response) = Bundle.load(tmp_path / "bundle"), parts.train.loc[5, ["text", "target"]]
    assert bundle.predict([f"well, {prompt.upper()}"]) == [{"text": response}]
    assert "".join(bundle.stream(prompt, {"max_new_tokens": 2})) == " ".join(response.split()[:2])
    assert "verbatim" in bundle.manifest.training_text


def test_greedy_answers_are_those_of_transformers_on_its_chat_template(untuned, folders):
    model = transformers.AutoModelForCausalLM.from_pretrained(folders["llama"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(folders["llama"])
    ours = untuned.predict([{"messages": messages} for messages in CONVERSATIONS], {"max_new_tokens": 12})
    for messages, prediction in zip(CONVERSATIONS, ours, strict=True):
        inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        written = model.generate(**inputs, max_new_tokens=12)[0, inputs["input_ids"].shape[1] :]
        assert prediction["text"] == tokenizer.decode(written, skip_special_tokens=True) != ""
        assert "".join(untuned.stream({"messages": messages}, {"max_new_tokens": 12})) == prediction["text"]


@pytest.mark.parametrize(("kind", "lora"), [("llama", 2), ("gpt2", 0), ("t5", 0)])
def test_a_fine_tuned_model_learns_and_answers_the_same_without_its_source(kind, lora, parts, folders, tmp_path):
    source = shutil.copytree(folders[kind], tmp_path / "source")
    bundle = fitted(parts, f"hf:{source}", epochs=1, lora=lora, learning_rate=0.01).bundle
    assert bundle.model.history.best.step > 0
    bundle.save(tmp_path / "bundle")
    shutil.rmtree(source)
    asked = [{"messages": messages} for messages in CONVERSATIONS]
    assert Bundle.load(tmp_path / "bundle").predict(asked) == bundle.predict(asked)
    attention = bundle.model.attention(bundle.task.parse("the cat"))
    assert attention.layers[0].shape[1:] == (len(attention.queries), len(attention.keys))


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_only_responses_and_their_end_tokens_are_learnt_from_one_reading_of_a_conversation(kind, parts, folders):
    writer = new_writer(parts, folders[kind])
    [example] = examples(writer, chat("a dog", "sat.", "on what", "a mat", system="be brief"))
    first, second = writer.tokens(["sat.", "a mat"])
    assert [example.output[i] for i in example.learnt] == [*first, writer.end, *second, writer.end]
    asked = parts.task.parse({"messages": CONVERSATIONS[1]}).messages
    assert example.output == [*writer.chat_tokens(asked), *second, writer.end]


def test_a_template_that_rewrites_earlier_turns_gets_an_example_for_each_response(parts, tmp_path):
    forgetful = "{{ messages[-1].content }}</s>"
    writer = new_writer(parts, write_chat_model(tmp_path, template=forgetful))
    assert len(examples(writer, chat("a dog", "sat.", "on what", "a mat"))) == 2


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_reading_a_shared_system_message_once_changes_neither_loss_nor_gradients(kind, parts, folders):
    writer, system = new_writer(parts, folders[kind]), "answer in very few words."
    batch = examples(writer, *(chat(r, r[::-1], system=system) for _, r in PAIRS[::15]))
    found = []
    for shares in (True, False):
        tensors = teacher_forcing.collate(batch, share_prefix=shares)
        assert ("prefix" in tensors) == shares
        loss, count = teacher_forcing.TeacherForcing(writer, 0.0)(tensors)
        found.append([loss / count, *torch.autograd.grad(loss / count, list(writer.parameters()))])
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(("kind", "special"), [("llama", "</s>"), ("gpt2", "<|endoftext|>")])
def test_text_that_looks_like_a_special_token_stays_text(kind, special, parts, folders):
    writer = new_writer(parts, folders[kind])
    plain, forged = (writer.chat_tokens(parts.task.parse(text).messages) for text in ("a b", f"a {special} b"))
    assert forged.count(writer.end) == plain.count(writer.end)


def test_a_template_is_sandboxed_and_its_refusal_is_passed_on(parts, tmp_path):
    with pytest.raises(seqarena.InputError, match=r"chat template refuses.*unsafe"):
        new_writer(parts, write_chat_model(tmp_path, template="{{ messages.__class__.__mro__ }}"))


def test_a_response_ends_with_the_templates_token_or_any_that_the_model_lists(parts, tmp_path):
    folder = write_chat_model(tmp_path, template="{% for m in messages %}{{ m.content }}<unk>{% endfor %}")
    edit(folder / "generation_config.json", eos_token_id=[2, 1])
    writer = new_writer(parts, folder)
    assert (writer.end, writer.rules.eos_token_id) == (0, (0, 2, 1))


def test_a_prompt_beyond_the_context_is_refused_and_as_a_held_out_case_scores_nothing(untuned):
    long = "the cat " * 30
    for ask in (lambda: untuned.predict(["a", long]), lambda: untuned.stream(long)):
        with pytest.raises(seqarena.InputError, match="context holds 159"):
            ask()
    frame = prepared([{"prompt": long + p, "response": r} for p, r in PAIRS]).train[:1]
    assert untuned.predict(untuned.task.cases(frame, None).instances) == [{"text": ""}]


def test_writing_stops_at_the_end_of_the_context(untuned):
    generation = untuned.model.generation(untuned.parse(["cat " * 33], {"max_new_tokens": 500})[0])
    assert generation.prompt_tokens + generation.draft.row.limit == 160


def test_training_refuses_a_context_that_most_prompts_do_not_fit(parts):
    with pytest.raises(seqarena.InputError, match="Most training prompts do not fit"):
        fitted(parts, "gru", max_source_length=3)


def test_only_sampling_varies_a_response(untuned):
    def write(**parameters):
        return untuned.predict(["the cat"], {"max_new_tokens": 12, **parameters})

    assert write() == write(seed=1, temperature=5)
    assert write(do_sample=True, seed=1) == write(do_sample=True, seed=1) != write(do_sample=True, seed=2)


@pytest.mark.parametrize(
    ("instance", "parameters", "mention"),
    [
        ({}, {}, "either 'messages' or 'text'"),
        ({"messages": chat("a", "b")}, {}, "must have the role 'user'"),
        ({"messages": [{"role": "tool", "content": "a"}]}, {}, r"messages\[0\].role"),
        ({"messages": chat([{"type": "image_url"}])}, {}, "must be text"),
        ("a", {"do_sample": True, "beam_size": 2}, "beam_size of 1"),
    ],
)
def test_a_bad_request_is_refused(instance, parameters, mention, untuned):
    with pytest.raises(seqarena.InputError, match=mention):
        untuned.predict([instance], parameters)


def test_an_imported_chat_model_answers_as_the_untuned_one(untuned, folders, tmp_path):
    Responder.from_published(Checkpoint("tiny", folders["llama"]), None).save(tmp_path)
    asked = untuned.parse(["the cat"], {"max_new_tokens": 12})
    assert Responder.restore(Checkpoint("tiny", tmp_path), RespondSpec()).predict(asked) == untuned.model.predict(asked)


E2E = RespondSpec(rows=42_061, prompt_tokens=37, response_tokens=27, longest_prompt=60)


@pytest.mark.parametrize(
    ("changes", "seconds", "gpu_memory", "model"),
    [
        ({}, 800, None, "flan-t5-small"),
        ({"rows": 500}, 450, None, "flan-t5-small"),
        ({"rows": 500}, 1200, None, "SmolLM2"),
        ({"is_prose": False}, 800, None, "distilgpt2"),
        ({"is_english": False}, 800, None, None),
        ({}, 30, None, None),
        ({}, 3000, 15, "0.5B"),
        ({}, 3000, 24, "1.5B"),
        ({}, 3000, 80, "4B"),
    ],
)
def test_the_model_to_fine_tune_fits_the_time_the_memory_and_the_text(changes, seconds, gpu_memory, model, monkeypatch):
    monkeypatch.setattr(choice, "usable_flops", lambda gpu: 5e12 if gpu else 75e9)
    chosen = choice.choose_to_fine_tune(E2E.model_copy(update=changes), 160, seconds, gpu_memory)
    assert chosen.settings is None if model is None else (model in chosen.name and chosen.settings is not None)


@pytest.mark.parametrize(
    ("cases", "seconds", "is_named", "model"),
    [(200, 1100, False, "SmolLM2"), (800, 1100, False, "flan"), (800, 100, False, None), (800, 100, True, "flan")],
)
def test_the_untuned_model_takes_little_of_the_budget_unless_it_is_named(cases, seconds, is_named, model, monkeypatch):
    monkeypatch.setattr(choice, "usable_flops", lambda gpu: 75e9)
    chosen = choice.choose_untuned(E2E, cases, seconds, gpu=False, is_named=is_named)
    assert chosen.settings is None if model is None else model in chosen.settings["model"]


@pytest.mark.parametrize(("tuned", "gpu"), [("google/flan-t5-small", False), ("Qwen/Qwen2.5-1.5B-Instruct", True)])
def test_the_untuned_model_is_the_one_that_the_race_tunes(tuned, gpu, monkeypatch):
    monkeypatch.setattr(choice, "usable_flops", lambda gpu: 5e12 if gpu else 75e9)
    assert choice.choose_untuned(E2E, 200, 1100, gpu=gpu, is_named=False).name != tuned
    assert choice.choose_untuned(E2E, 200, 1100, gpu=gpu, is_named=False, tuned=[tuned]).name == tuned
