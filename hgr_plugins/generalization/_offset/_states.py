"""The two things that change in the offset learner's life. Checkpoints hold these numbers."""

from enum import IntEnum


class Phase(IntEnum):
    """How the network is trained: with the offset in one phase, and as ERM in all the others."""

    SEARCHING = 0
    OFFSET = 1
    RELEASED = 2
    NO_SHORTCUT = 3
    NOT_SEARCHED = 4


class LogitSource(IntEnum):
    """What gives the logits."""

    PRIOR = 0  # the classes' shares
    HEAD = 1  # the probe's head alone
    VALIDATED = 2  # the weights of the best validation so far, cleaned of any cue, and blended with any head
    AVERAGED = 3  # the moving average of the network's weights
