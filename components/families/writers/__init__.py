"""The from-scratch networks that write text: language models and encoder-decoders."""
