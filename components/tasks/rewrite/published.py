"""Translation and summarization as a Hugging Face model's files know them."""

from seqarena.components.decoding.options import PublishedTask

TRANSLATION = PublishedTask("translation", "translate", has_target_language=True)
SUMMARIZATION = PublishedTask("summarization", "summarize", has_target_language=False)
