"""Whether concurrent operations can be put in one order that a model allows and that agrees with real time."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass


@dataclass(frozen=True)
class Operation:
    began: float
    ended: float
    # Gives the model's next state, or None if the operation could not have had its answer in this one.
    step: Callable[[Hashable], Hashable | None]


def is_linearizable(start: Hashable, history: list[Operation]) -> bool:
    history = sorted(history, key=lambda operation: operation.began)
    seen = {(0, start)}
    open_ends = list(seen)
    while open_ends:
        done, state = open_ends.pop()
        left = [(index, operation) for index, operation in enumerate(history) if not done >> index & 1]
        if not left:
            return True
        first_end = min(operation.ended for _, operation in left)
        for index, operation in left:
            if operation.began > first_end:
                break
            if (after := operation.step(state)) is not None and (place := (done | 1 << index, after)) not in seen:
                seen.add(place)
                open_ends.append(place)
    return False
