"""What requests and replies look like: KServe's protocol and OpenAI's."""
