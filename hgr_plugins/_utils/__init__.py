"""Small helpers for every package. None is public. ``images`` is left out, since Pillow is slow to import."""

from hgr_plugins._utils.axes import draw_legend, new_axes
from hgr_plugins._utils.codes import count_table, first_rows, joint_codes, quantile_bins, sorted_rows
from hgr_plugins._utils.examples import with_example
from hgr_plugins._utils.settings import (
    check_choice,
    check_count,
    check_flag,
    check_level,
    check_non_negative,
    check_share,
    has_equal_priors,
)
from hgr_plugins._utils.types import Codes, Floats, Kinds
from hgr_plugins._utils.warn import ignoring_warnings, warn
