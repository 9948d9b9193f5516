"""``hgr leaderboard``: compare fair classifiers on the same splits of a data set."""
