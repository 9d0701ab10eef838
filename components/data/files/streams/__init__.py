"""From a path to lines of text: decompressing, decoding, and dividing into chunks. No format is known here."""
