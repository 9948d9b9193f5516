"""One Newton step on the dual of a problem in which rates must stay close together."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular
from scipy.optimize import nnls

from hgr_plugins._utils import Floats

# Rules of thumb. The slack is the violation allowed for each unit of a multiplier. Halved or doubled, it
# moved the gap on new rows by up to 2 points, which is as much as another seed does.
_SLACK = 1e-3  # keeps a step finite when no rule meets its bound
_GUESSES = 30  # at the signs, before the slower solver takes over; it only affects speed


def multipliers_for(
    curvature: Floats, excess: Floats, bounds: Floats, families: np.ndarray, last: Floats
) -> Floats:
    """Return the multipliers that keep the rates of each family within their bound of each other.

    Without multipliers the rates would be ``excess``, and they fall by ``curvature`` for each unit. A rate of
    a negative family is held to zero instead. The multipliers of the ``last`` step are a first guess.
    """
    # Each rate must lie within half the bound of a centre that its groups share. The centre is free, so
    # their multipliers must sum to zero, which this stiff term enforces.
    together = (families[:, None] == families) & (families >= 0)
    stiff = curvature + together * 100 * (1 + np.median(np.diag(curvature)))
    return _solve_dual(stiff, excess, bounds / 2, np.sign(last))


def _solve_dual(curvature: Floats, excess: Floats, allowed: Floats | float, signs: Floats) -> Floats:
    """Return the multipliers that bring each excess within ``±allowed``, from a guess at their signs.

    Right signs leave a linear system, and its solution shows which signs were wrong. That mostly settles in a
    few rounds. Non-negative least squares always does, but frees one multiplier at a time.
    """
    slack = _SLACK + 1e-9 * np.diag(curvature)
    for _ in range(_GUESSES):
        held, multipliers = np.flatnonzero(signs), np.zeros(len(signs))
        system = curvature[np.ix_(held, held)]
        system[np.diag_indices_from(system)] += slack[held]
        factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
        multipliers[held] = cho_solve(factor, (excess - allowed * signs)[held], check_finite=False)
        left = excess - curvature @ multipliers
        guess, signs = signs, np.sign(left) * (np.abs(left) > allowed)
        signs[(signs * guess < 0) & (allowed > 0)] = 0  # going straight to the other bound would overshoot
        if np.array_equal(guess, signs):
            return multipliers
    root = cholesky(np.kron([[1, -1], [-1, 1]], curvature) + np.diag(np.tile(slack, 2)))
    target = solve_triangular(root, np.r_[excess - allowed, -excess - allowed], trans="T")
    upper, lower = np.split(nnls(root, target, maxiter=100 * len(root))[0], 2)
    return upper - lower
