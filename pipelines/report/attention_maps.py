"""`seqarena explain`: where a model's attention goes for one input, as a page or a picture."""

from dataclasses import replace
from pathlib import Path

from seqarena.components.base.errors import InputError, failing_as_input
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.task import Attention
from seqarena.pipelines.report.formatting import render_template
from seqarena.runtime.workspace import write_atomically

WITH_ATTENTION = (
    "For text, transformer, bert, hf: and imported models have it. Where a model writes one text from another, so do "
    "rnn, gru and lstm with Bahdanau or Luong attention, and every other family."
)

_FORMATS = (".html", ".png")


def check_drawing(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"--output must end in {' or '.join(_FORMATS)}, and '{path.name}' does not.")


def only_for_text(task: str) -> str:
    """The refusal to draw the attention of a model of `task`, which reads no text."""
    return (
        f"Attention is drawn for text, and this model's task is {task}. Leave out --text, --output, --layer and "
        "--head to rank its inputs."
    )


def attention_of(bundle: Bundle, instance: object) -> Attention:
    attention = bundle.model.attention(bundle.task.parse(instance))
    if attention is None:
        raise InputError(f"This {bundle.manifest.family} model has no attention to draw. {WITH_ATTENTION}")
    if not (attention.queries and attention.keys):
        raise InputError("The text has no tokens, so there is nothing to draw.")
    return attention


def legend(mode: str) -> str:
    """The caption that explains an attention map for a task in this mode."""
    if mode == "seq2seq":
        return "Each row is a token of the output, and shows how its attention was shared over the source."
    return "Each row is a token of the input, and shows how its attention was shared over that input."


def draw(attention: Attention, path: Path, title: str, mode: str, layer: int | None, head: int | None) -> None:
    """Write every map, or those of one `layer` or `head`, counted from 1, in the format of `path`'s ending."""
    layers = _chosen(layer, len(attention.layers), "layer")
    heads = _chosen(head, min(map(len, attention.layers)), "head")
    shown = replace(attention, layers=[attention.layers[number - 1][heads[0] - 1 : heads[-1]] for number in layers])
    scope = f"{_named(layers, 'layer')}, {_named(heads, 'head')}"
    overview = f"The mean of {scope}" if len(layers) * len(heads) > 1 else scope.capitalize()
    content: str | bytes
    if path.suffix.lower() == ".png":
        from seqarena.pipelines.report.attention_png import render_png  # a page needs no matplotlib

        content = render_png(shown, layers, heads, f"{title}. {overview}.\n{legend(mode)}")
    else:
        content = _page(shown, layers, heads, title=title, overview=overview, legend=legend(mode))
    with failing_as_input(f"Cannot write {path}"):
        write_atomically(path, content)


def _chosen(number: int | None, count: int, noun: str) -> range:
    if number is not None and not 1 <= number <= count:
        raise InputError(f"There is no {noun} {number}: the model has {count}, counted from 1.")
    return range(1, count + 1) if number is None else range(number, number + 1)


def _named(numbers: range, noun: str) -> str:
    return f"{noun} {numbers[0]}" if len(numbers) == 1 else f"{noun}s {numbers[0]} to {numbers[-1]}"


def _page(attention: Attention, layers: range, heads: range, **words: str) -> str:
    from seqarena.pipelines.report.heatmaps import Heatmap, Labels, mean

    heatmaps = {"mean": Heatmap.of(mean(attention.layers))}
    for layer, maps in zip(layers, attention.layers, strict=True):
        heatmaps |= {f"{layer}-{head}": Heatmap.of(weights) for head, weights in zip(heads, maps, strict=True)}
    side = min(max(960 // len(heads), 64), 160)
    return render_template(
        "attention.html", frame=Labels.of(attention), heatmaps=heatmaps, layers=layers, heads=heads, side=side, **words
    )
