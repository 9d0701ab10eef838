"""One tag for each word: named entities and slots."""
