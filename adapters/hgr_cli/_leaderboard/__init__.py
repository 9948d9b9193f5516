"""``hgr leaderboard``: compare fair classifiers on the same splits of a data set."""

from hgr_cli._leaderboard._leaderboard import leaderboard
