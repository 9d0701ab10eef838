"""The bases of each task's request models, which check a request and describe it to OpenAPI and the command line."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, TypeAlias

from pydantic import AfterValidator, Strict, ValidationError

from seqarena.components.base.errors import InputError, suggest
from seqarena.components.base.phrases import NAME_LENGTH, flag, shortened
from seqarena.components.base.settings import Settings, first_keys, nested_model

if TYPE_CHECKING:
    from seqarena.components.core.evaluator import TrainedModel

_JSON_NAMES = {type(None): "null", bool: "a boolean", int: "a number", float: "a number", dict: "an object"}
_EXPECTED = {"string_type": "a string", "list_type": "a list", "dict_type": "an object", "model_type": "an object"}


def encodable(text: str) -> str:
    """Return `text`, or raise `ValueError` if UTF-8 cannot hold it."""
    try:
        text.encode()
    except UnicodeEncodeError as error:  # JSON can spell half of a surrogate pair
        raise ValueError(f"it is not valid Unicode at character {error.start}") from None
    return text


String: TypeAlias = Annotated[str, Strict(), AfterValidator(encodable)]
"""Text that a tokenizer can take. It may be empty."""

RandomText: TypeAlias = Callable[[float], str]
"""Makes a random text that is this share of the usual length."""


class Parameters(Settings):
    """The options that a request may give beside its instances."""

    @classmethod
    def limited(cls, tokens: int) -> type[Self]:
        """These parameters under a limit on the `tokens` written for an instance. Most tasks write none."""
        return cls

    @classmethod
    def check_flags(cls, given: Collection[str]) -> None:
        """Raise `InputError` if one of the parameters that were `given` as flags would have no effect."""


class Request(Settings):
    """One instance as a user sends it. A task declares the fields, and overrides `to_instance`.

    A validator raises `ValueError` with a reason, to which the key is added, or `InputError` with a whole message.
    """

    shorthand: ClassVar[str | None] = None
    """The field that a bare string stands for."""
    parsed: ClassVar[tuple[type, ...]] = ()
    """The types of the task's own instances, which pass unchecked."""
    text_field: ClassVar[str] = "text"
    """The field that --text fills. Any other flag fills the field of its own name."""
    usage: ClassVar[str] = '--text "..."'
    """The flags of the `predict` command that is suggested for a new model."""

    def to_instance(self, spec: Any) -> Any:
        """Check the request against the model's `spec`, and return what the model reads."""
        return self

    @classmethod
    def check(cls, instance: object, spec: Any) -> Any:
        """Validate a user's `instance` for a model with this `spec`, raising `InputError`, and convert it."""
        if isinstance(instance, cls.parsed):
            return instance
        if cls.shorthand and isinstance(instance, str):
            instance = {cls.shorthand: instance}
        try:
            request = cls.model_validate(first_keys(instance))
        except ValidationError as error:
            raise InputError(_explain(cls, error)) from None
        return request.to_instance(spec)

    @classmethod
    def set_aside(cls, instances: Sequence[object], spec: Any) -> Sequence[object]:
        """`instances` without those that a table only implied, if a model with this `spec` cannot predict them."""
        return instances

    @classmethod
    def required(cls) -> list[str]:
        """The fields that have no default."""
        return [name for name, field in cls.model_fields.items() if field.is_required()]

    @classmethod
    def locate(cls, instance: object, index: int) -> str:
        """Name the unchecked `instance`, which is at `index` of its request, for an error message."""
        return f"instances[{index}]"

    @classmethod
    def characters(cls, instance: object) -> int:
        """The size of the unchecked JSON `instance`, as a server's --max-text-length counts it."""
        if isinstance(instance, dict):
            return sum(map(cls.characters, instance.values()))
        if isinstance(instance, list):
            return sum(cls.characters(item) or 1 for item in instance)  # an empty token is work too
        return len(instance) if isinstance(instance, str) else 0

    @classmethod
    def filled(cls, instance: Any, parsed: Any) -> int:
        """How many values were made up for the gaps in a valid `instance`, when it was `parsed`."""
        return 0

    @classmethod
    def example(cls, spec: Any) -> object:
        """A short instance that a model with this `spec` accepts. By default, each required field's first example."""
        keys = [cls.shorthand] if cls.shorthand else cls.required()
        examples = {key: (cls.model_fields[key].examples or ["Ann left Oslo at noon."])[0] for key in keys}
        return examples[cls.shorthand] if cls.shorthand else examples

    @classmethod
    def warm_up(cls, spec: Any) -> object:
        """The instance that a model with this `spec` must answer before it is served."""
        return cls.example(spec)

    @classmethod
    def random(cls, spec: Any, text: RandomText, index: int) -> object:
        """Instance number `index` of those that an export is timed on, made of random `text`."""
        keys = cls.required() or [cls.text_field]
        return {key: text(1 / len(keys)) for key in keys}

    @classmethod
    def from_history(cls, model: TrainedModel) -> list[Any]:
        """The instances that `predict` without data takes from the `model`'s stored history. Most tasks store none."""
        flags = " and ".join(["--text", *map(flag, cls.required()[1:])])
        raise InputError(f"This model needs something to predict: give DATA or {flags}.")

    @classmethod
    def ended(cls, model: TrainedModel) -> list[str]:
        """The ids that `from_history` leaves out, because their history stopped long before the rest."""
        return []


def describe(value: object) -> str:
    """Name the type of `value` in JSON's terms, for an error message."""
    return _JSON_NAMES.get(type(value), "a string" if isinstance(value, str) else f"a {type(value).__name__}")


def _explain(model: type[Request], error: ValidationError) -> str:
    problems = error.errors()
    # A misspelt key also shows up as a missing one; the misspelling is the cause.
    problem = next((p for p in problems if p["type"] in ("extra_forbidden", "invalid_key")), problems[0])
    steps = [step if isinstance(step, int) else shortened(step, NAME_LENGTH) for step in problem["loc"]]
    kind, path = problem["type"], [str(step) for step in steps]
    key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).removeprefix(".")
    key = key if key.endswith("]") else f"'{key}'"
    if kind in ("extra_forbidden", "invalid_key"):
        return f"Unknown key {key} in an instance. {suggest(path[-1], nested_model(model, path[:-1]).model_fields)}"
    if kind == "missing":
        description = nested_model(model, path[:-1]).model_fields[path[-1]].description
        return f"An instance needs the key {key}. {description or ''}".strip()
    if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
        return str(cause)
    if not path and kind == "model_type":
        keys = " and ".join(map(repr, model.required())) or " or ".join(map(repr, model.model_fields))
        shape = f"{'a string or ' if model.shorthand else ''}an object with {keys}"
        return f"An instance must be {shape}, not {describe(problem['input'])}."
    if kind in _EXPECTED:
        return f"{key} must be {_EXPECTED[kind]}, not {describe(problem['input'])}."
    return f"Bad {f'value for {key}' if path else 'instance'}: {cause or problem['msg']}."
