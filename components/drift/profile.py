"""The optional file in a Bundle that summarises its training data."""

import json
from pathlib import Path
from typing import Self

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Settings
from seqarena.components.core.bundle import PROFILE
from seqarena.components.drift.labels import Labels
from seqarena.components.drift.length import TextLength
from seqarena.components.drift.reference import Reference
from seqarena.components.drift.scale import Scale
from seqarena.components.drift.vocabulary import Vocabulary

FORMAT_VERSION = 1


class Profile(Settings):
    """The references of one Bundle. Each field is named after the signal that it produces."""

    format_version: int = FORMAT_VERSION
    task: str
    text_length: TextLength | None = None
    unknown_words: Vocabulary | None = None
    labels: Labels | None = None
    scale: Scale | None = None

    @property
    def references(self) -> dict[str, Reference]:
        return {name: value for name, value in self if isinstance(value, Reference)}

    @classmethod
    def read(cls, bundle: Path) -> Self | None:
        """Read the profile in the folder `bundle`. None if there is none."""
        try:
            stored = (bundle / PROFILE).read_bytes()
            if (version := json.loads(stored)["format_version"]) <= FORMAT_VERSION:
                return cls.model_validate_json(stored)
        except FileNotFoundError:
            return None
        except (OSError, ValueError, KeyError, TypeError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"The Bundle {bundle} is damaged: its {PROFILE} cannot be read ({cause}).") from None
        raise InputError(
            f"The {PROFILE} of the Bundle {bundle} has format version {version}, and this seqarena reads up to "
            f"{FORMAT_VERSION}. Upgrade seqarena."
        )

    def write(self, bundle: Path) -> None:
        draft = bundle / f".{PROFILE}"
        draft.write_text(self.model_dump_json(exclude_none=True), encoding="utf-8")
        draft.replace(bundle / PROFILE)
