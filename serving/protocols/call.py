"""One request to a model, as the gateway sees it in any protocol."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator

from starlette.exceptions import HTTPException

from seqarena.components.base.errors import InputError
from seqarena.serving.base.options import Options
from seqarena.serving.models.loaded_model import LoadedModel, Reply


class Call(ABC):
    """A subclass reads its route's body and writes its reply. The gateway applies the keys, limits and metrics."""

    name: str = ""
    """The model's name. It is empty until `read`, if only the body gives it."""
    streams: bool = False

    def __init__(self, options: Options) -> None:
        self.options, self.body = options, b""
        self.instances = 1
        """How many the stream has."""

    async def read(self, body: bytes) -> None:
        """Take the body. It is checked later, against each version that is asked to answer it."""
        self.body = body

    @abstractmethod
    async def reply(self, model: LoadedModel) -> Reply:
        """The whole reply of one version. A champion and its challenger may both be asked."""

    async def events(self, model: LoadedModel) -> AsyncGenerator[str, None]:
        """The server-sent events of a call that `streams`. A bad request raises here, before the first."""
        raise NotImplementedError

    @abstractmethod
    def error_event(self, refusal: HTTPException, version: int | None) -> str:
        """The event that ends a stream which has failed."""

    @abstractmethod
    def refusal(self, error: InputError) -> HTTPException:
        """The status and message for a bad request."""
