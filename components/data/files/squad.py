"""SQuAD's JSON, versions 1.1 and 2.0: articles, their paragraphs, and the questions on each."""

from typing import Any

from seqarena.components.base.errors import InputError


def is_squad(records: list[Any]) -> bool:
    paragraphs = records[0].get("paragraphs") if isinstance(records[0], dict) else None
    return isinstance(paragraphs, list) and any(isinstance(one, dict) and "qas" in one for one in paragraphs)


def squad_questions(articles: list[Any]) -> list[dict[str, Any]]:
    """A flat record for each question, in order."""
    questions: list[dict[str, Any]] = []
    for number, article in enumerate(articles, 1):
        for paragraph in _member(article, "paragraphs", list, f"Article {number}"):
            context = _member(paragraph, "context", str, f"A paragraph of article {number}")
            for asked in _member(paragraph, "qas", list, f"A paragraph of article {number}"):
                question = _member(asked, "question", str, f"Question {len(questions) + 1}")
                answers = [] if asked.get("is_impossible") else asked.get("answers") or []
                title = article.get("title") or ""
                questions.append({"title": title, "context": context, "question": question, "answers": answers})
    if not questions:
        raise InputError("The SQuAD file has no questions.")
    return questions


def _member(holder: object, key: str, kind: type, what: str) -> Any:
    if not (isinstance(holder, dict) and isinstance(holder.get(key), kind)):
        raise InputError(f"{what} needs {'an array' if kind is list else 'a string'} '{key}', as in SQuAD's format.")
    return holder[key]
