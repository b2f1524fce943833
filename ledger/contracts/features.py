"""What a questionnaire may use that the first release does not know. A run's first event names those that it needs."""

from collections.abc import Callable

from ledger.contracts.definition import Definition

PLACED_QUESTIONS = "brief:questions"
FOLLOW_UP = "follow-up"

OF_DEFINITION: dict[str, Callable[[Definition], object]] = {
    "question:ask": lambda given: any(field.ask for field in given.answer.fields.values()),
    "question:shuffle": lambda given: any(field.shuffle for field in given.answer.fields.values()),
    "tally:measure": lambda given: given.tally.measure,
    "tally:base": lambda given: given.tally.base != "all",
    "tally:bands": lambda given: given.tally.bands,
    "tally:by-answer": lambda given: any("." in name for name in given.tally.group_by),
}
QUESTION_FEATURES = frozenset({*OF_DEFINITION, PLACED_QUESTIONS, FOLLOW_UP})
