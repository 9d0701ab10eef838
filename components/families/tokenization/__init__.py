"""The tokenizer and word vectors of the families that are trained from scratch."""
