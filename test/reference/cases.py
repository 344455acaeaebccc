"""The questions, answers and rewards that every recording uses."""

from dataclasses import dataclass

from jsonfile import Json
from reference import Prompt


@dataclass(frozen=True)
class Question:
    parts: list[str | int]  # Text, or the index of an image.
    answers: list[str]  # The first two begin alike. The last is cut short: it gets no stop token.
    rewards: list[float]

    @property
    def images_needed(self) -> int:
        return max((part + 1 for part in self.parts if isinstance(part, int)), default=0)


@dataclass
class Case:
    """A question in one model's tokens."""

    messages: list[Json]
    prompt: Prompt
    completions: list[list[int]]
    rewards: list[float]


# The rewards give the two answers that begin alike advantages of opposite signs in some groups, and equal in others.
PAGE_QUESTIONS = [
    Question(
        [0, "What is the sum of the line totals on this receipt? List the amounts, then add them."],
        ["The amounts are 12.50 and 4.20, so the sum is 16.70.", "The amounts are 9.00.", "Sum"],
        [4.5, 1.25, 0.0],
    ),
    Question(
        [0, "What is the largest amount?"],
        ["It is 12.50.", "It is the first line, which is 112.50 in all.", "No amount is printed on"],
        [3.0, 3.0, 0.25],
    ),
    Question(
        [1, "How many items were bought? Count each line once."],
        ["There are 3 items on the receipt.", "There are 2.", "I count the lines: 1, 2, 3, 4, 5, 6, 7, 8"],
        [0.5, 2.0, 3.75],
    ),
]
OTHER_QUESTIONS = [
    Question(
        ["Compare ", 2, " with ", 0, "Which has the larger total?"],
        ["The second.", "The second receipt has the larger total, by 0.30.", "Both of them have a"],
        [1.0, 4.25, 0.75],
    ),
    # Combining marks tell the split patterns apart, and the decomposed accent needs NFC.
    Question(
        ["A cafe\u0301's bill says कुल 1,234.50 and 合計 17.\n\nWhat is 1,234.50 + 17? Show all of the working."],
        ["1,234.50 + 17 = 1,251.50\n<answer>1,251.50</answer>", "1,234.50 + 17 = 1,241", "About"],
        [4.5, 0.5, 1.0],
    ),
]
CONVERSATION: list[tuple[str, list[str | int]]] = [
    ("system", ["You read receipts."]),
    ("user", [0, "What is the first amount?"]),
    ("assistant", ["It is 12.50."]),
    ("user", ["And twice that?"]),
    ("assistant", ["12.50 * 2 = 25.00"]),
]


def message(role: str, parts: list[str | int], images: list[str]) -> Json:
    """With no `images`, as for a text-only model, the message is its text alone."""
    content = [
        {"type": "text", "text": part} if isinstance(part, str) else {"type": "image", "image": images[part]}
        for part in parts
        if images or isinstance(part, str)
    ]
    return {"role": role, "content": content}
