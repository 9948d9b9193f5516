"""The command line's options. Each command's code is imported only when it runs, so ``--help`` is quick."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from hgr_cli._options import add_table_options, in_flags
from hgr_cli._signals import exit_on_signals

_DEFAULT = "default: %(default)s"
# The module and the function that run each command. The function takes the options as keywords.
_COMMANDS = {
    "audit": ("hgr_cli._audit", "audit_file"),
    "leaderboard": ("hgr_cli._leaderboard._command", "run_leaderboards"),
    "embed": ("hgr_cli._embed", "embed"),
    "doctor": ("hgr_cli._doctor", "doctor"),
}


def _count(text: str) -> int:
    """Parse a whole number of at least 1."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1; got {text!r}")
    return int(text)


def _share(text: str) -> float:
    """Parse a number from 0 to 1."""
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"must lie between 0 and 1; got {text!r}")
    return float(text)


class _LazyChoices:
    """The keys of a package's dictionary, as an option's choices. The slow import waits until needed."""

    def __init__(self, package: str, table: str) -> None:
        self.package, self.table = package, table

    def __iter__(self) -> Iterator[str]:
        return iter(getattr(import_module(self.package), self.table))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="hgr", description="HGR maximal correlation plugins.")
    commands = parser.add_subparsers(dest="command", required=True)
    _audit_options(commands.add_parser("audit", help="report on the decisions in a file, group by group"))
    board = commands.add_parser("leaderboard", help="compare HGR, AIF360's algorithms and your own")
    doctor = commands.add_parser("doctor", help="show which hosts were found and what is registered in each")
    for command in (board, doctor):
        command.add_argument(
            "--data-dir",
            type=Path,
            help="the folder of the data sets; default: $HGR_DATA_DIR, else ~/.cache/hgr-plugins/data",
        )
    _leaderboard_options(board)
    _embed_options(commands.add_parser("embed", help="turn images into a file for DomainBed's Embeddings"))
    return parser


def _embed_options(embed: argparse.ArgumentParser) -> None:
    embed.add_argument("folder", type=Path, help="a folder laid out as domain/class/image")
    embed.add_argument("--model", default="resnet18.a1_in1k", help=f"the name of a model in timm; {_DEFAULT}")
    embed.add_argument("--size", type=int, help="the side of an image, in pixels; default: the model's own")
    embed.add_argument(
        "--output", type=Path, default=Path("embeddings.npz"), help=f"the file to write; {_DEFAULT}"
    )


def _audit_options(audit: argparse.ArgumentParser) -> None:
    columns = add_table_options(audit, required=True)
    columns.add_argument(
        "--threshold", type=float, help="the lowest score that counts as selected; default: above the median"
    )
    columns.add_argument("--adverse", action="store_true", help="being selected is a harm, not a benefit")
    column: dict[str, Any] = {"metavar": "COLUMN", "type": str.strip}
    columns.add_argument(
        "--given", nargs="+", help="also compare people who are alike in these columns", **column
    )
    columns.add_argument("--count", help="the column that says how many people each row stands for", **column)
    columns.add_argument(
        "--subject", help="the column that identifies people who have several rows", **column
    )
    limits = audit.add_argument_group(
        "limits", "If one is broken or cannot be checked, the exit status is 3."
    )
    limits.add_argument(
        "--min-ratio",
        type=_share,
        metavar="RATIO",
        help="the lowest impact ratio that any group may have, such as 0.8",
    )
    limits.add_argument(
        "--max-gap",
        type=_share,
        metavar="GAP",
        help="the largest gap allowed in the criterion's rates, such as 0.05",
    )
    limits.add_argument(
        "--criterion",
        default="independence",
        metavar="NAME",
        help=f"independence, separation, sufficiency or equal_opportunity; {_DEFAULT}",
    )
    limits.add_argument(
        "--min-rows",
        type=_count,
        metavar="N",
        help="the fewest rows that a group needs to be compared; default: 2%%, from 10 to 100",
    )
    audit.add_argument(
        "--output-dir", type=Path, default=Path("hgr-audit"), help=f"the folder for the report; {_DEFAULT}"
    )


def _leaderboard_options(board: argparse.ArgumentParser) -> None:
    add_table_options(board, required=False).add_argument(
        "--privileged",
        nargs="+",
        metavar="TEXT",
        default=argparse.SUPPRESS,
        help="the groups that are compared with all the rest; default: the largest",
    )
    board.add_argument(
        "--dataset",
        choices=_LazyChoices("hgr_plugins.datasets", "BENCHMARKS"),
        metavar="NAME",
        nargs="+",
        help="in place of a file, one or more of %(choices)s; default: adult",
    )
    board.add_argument(
        "--criterion",
        choices=_LazyChoices("hgr_plugins.fairness", "CRITERIA"),
        metavar="NAME",
        default=["independence"],
        nargs="+",
        help="one or more of %(choices)s; default: independence",
    )
    board.add_argument(
        "--method",
        action="extend",
        default=[],
        metavar="MODULE:FUNCTION",
        nargs="+",
        help="your own methods: each function returns an unfitted estimator",
    )
    board.add_argument(
        "--costs",
        choices=["equal", "balanced"],
        help="what the two errors cost; default: equal, unless a label has under 20%% of the rows",
    )
    board.add_argument(
        "--max-gap", type=_share, default=0.02, metavar="GAP", help=f"the bound on the gap; {_DEFAULT}"
    )
    count: dict[str, Any] = {"type": _count, "metavar": "N"}
    board.add_argument("--seeds", default=5, help=f"how many splits, seeded 0 to N-1; {_DEFAULT}", **count)
    board.add_argument(
        "--slow-seeds",
        help="how many splits the slow peers get; default: 1, unless --only or --sweep",
        **count,
    )
    board.add_argument("--sample", help="the most rows to use; default: 50000", **count)
    board.add_argument("--jobs", default=2, help=f"how many fits run at once; {_DEFAULT}", **count)
    board.add_argument(
        "--output-dir", type=Path, default=Path("hgr-results"), help=f"the folder for the results; {_DEFAULT}"
    )
    board.add_argument("--sweep", action="store_true", help="try more peers, each at three strengths")
    board.add_argument(
        "--only", nargs="*", metavar="PEER", help="run only these peers beside HGR and your own"
    )
    board.add_argument("--scheduler", metavar="ADDRESS", help="run the fits on this Dask cluster")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status.

    ``argv`` holds the words after ``hgr``, by default those of the command line.

    Examples
    --------
    >>> from hgr_cli import main
    >>> main(["leaderboard", "--dataset", "german", "--data-dir", "nowhere"])  # and says which file it lacks
    1
    """
    options = vars(_parser().parse_args(argv))
    module, function = _COMMANDS[options.pop("command")]
    try:
        with exit_on_signals():
            return getattr(import_module(module), function)(**options)
    except (OSError, ValueError) as error:
        print(f"hgr: error: {in_flags(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
