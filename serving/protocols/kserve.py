"""The route `:predict` of the KServe V1 protocol, and our `:stream` beside it."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing

from starlette.exceptions import HTTPException

from seqarena.components.base.errors import InputError
from seqarena.serving.base.options import Options
from seqarena.serving.models.loaded_model import LoadedModel, Reply
from seqarena.serving.models.request import in_parser_thread, instances_in
from seqarena.serving.protocols.call import Call


class PredictCall(Call):
    def __init__(self, options: Options, name: str, *, streams: bool) -> None:
        super().__init__(options)
        self.name, self.streams = name, streams

    async def reply(self, model: LoadedModel) -> Reply:
        instances = await instances_in(self.body, model.bundle, self.options)
        predictions, encoded, _ = await model.predict(instances, len(self.body))
        head = f'{{"model":{json.dumps(self.name)},"version":{json.dumps(model.version)},"predictions":'
        return Reply(predictions, b"%b[%b]}" % (head.encode(), encoded))

    async def events(self, model: LoadedModel) -> AsyncGenerator[str, None]:
        instance, *others = await instances_in(self.body, model.bundle, self.options)
        if others:
            raise InputError(f"A stream takes one instance, not {1 + len(others)}.")
        generation = await in_parser_thread(len(self.body), lambda: model.bundle.generation(instance))

        async def events() -> AsyncGenerator[str, None]:
            async with aclosing(model.write([instance], [generation])) as pieces:
                async for piece in pieces:
                    if piece.text:
                        yield self._event("text", model.version, text=piece.text)
            yield self._event("end", model.version, predictions=[{"text": generation.text}])

        return events()

    def error_event(self, refusal: HTTPException, version: int | None) -> str:
        return self._event("error", version, error=refusal.detail)

    def refusal(self, error: InputError) -> HTTPException:
        return HTTPException(422, str(error))

    def _event(self, kind: str, version: int | None, **data: object) -> str:
        return f"event: {kind}\ndata: {json.dumps({'model': self.name, 'version': version, **data})}\n\n"
