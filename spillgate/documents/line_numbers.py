"""The numbers that count a manuscript's lines, down its margin."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from spillgate.documents.rows import Box

FEWEST = 5


def find(texts: Sequence[str], boxes: Sequence[Box]) -> set[int]:
    """Their indices. Unlike the numbers of items and rows, they pay no heed to sentences."""
    numbers = [n for n, text in enumerate(texts) if len(text) < 6 and text.isdecimal()]
    stacks: dict[int, list[int]] = defaultdict(list)
    edge = -float("inf")
    for n in sorted(numbers, key=lambda n: boxes[n][0]):
        stacks[len(stacks) - (boxes[n][0] < edge)].append(n)
        edge = max(edge, boxes[n][2])
    found: set[int] = set()
    for stack in sorted(stacks.values(), key=len)[-4:]:
        stack.sort(key=lambda n: boxes[n][1])
        stack = _counting(stack, texts)
        if len(stack) >= FEWEST and _is_beside_prose(stack, texts, boxes):
            found.update(stack)
    return found


def _counting(stack: Sequence[int], texts: Sequence[str]) -> list[int]:
    """Those that go up evenly, which a page's number among them does not."""
    steps = {(a, b): int(texts[b]) - int(texts[a]) for a, b in pairwise(stack)}
    for step, count in Counter(steps.values()).most_common(1):
        if step in (1, 5, 10) and count > 0.7 * len(steps):
            return list(dict.fromkeys(n for pair in steps if steps[pair] == step for n in pair))
    return []


def _is_beside_prose(stack: Sequence[int], texts: Sequence[str], boxes: Sequence[Box]) -> bool:
    left, right = min(boxes[n][0] for n in stack), max(boxes[n][2] for n in stack)
    top, bottom, own = boxes[stack[0]][1], boxes[stack[-1]][3], set(stack)
    others = sorted(
        (box[3], n) for n, box in enumerate(boxes) if top < box[3] and box[1] < bottom
        if n not in own
    )  # fmt: skip
    if any(boxes[n][0] < right and left < boxes[n][2] for _, n in others):
        return False
    beside = []
    for n in stack:
        middle = (boxes[n][1] + boxes[n][3]) / 2
        start = bisect_left(others, (middle, 0))
        level = [m for _, m in others[start : start + 12] if boxes[m][1] < middle]
        if level:
            nearest = min(level, key=lambda m: max(boxes[m][0] - right, left - boxes[m][2]))
            beside.append(texts[nearest])
    prose = [text for text in beside if len(text) > 30 and text.count(" ") > 3]
    wrapped = sum(text[0].islower() for text in prose)
    return 5 * len(prose) > 2 * len(beside) and 3 * wrapped > len(prose) > 2
