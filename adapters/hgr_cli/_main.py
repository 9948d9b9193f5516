"""The command line's options. Each command's code is imported only when it runs, so ``--help`` is quick."""

import argparse
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1; got {text!r}")
    return int(text)


def _gap(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"must lie between 0 and 1; got {text!r}")
    return float(text)


class _CriterionNames:
    """argparse's ``choices``, read late because they come with scikit-learn's import."""

    def __iter__(self) -> Iterator[str]:
        from hgr_plugins.fairness import CRITERIA

        return iter(CRITERIA)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="hgr", description="HGR maximal correlation plugins.")
    commands = parser.add_subparsers(dest="command", required=True)
    board = commands.add_parser("leaderboard", help="compare HGR with AIF360's own algorithms")
    doctor = commands.add_parser("doctor", help="show which hosts were found and what is registered in each")
    for command in (board, doctor):
        command.add_argument(
            "--data-dir", type=Path, help="default: $HGR_DATA_DIR, else ~/.cache/hgr-plugins/data"
        )
    default = "default: %(default)s"
    board.add_argument(
        "--dataset",
        choices=["adult", "compas", "german"],
        default=["adult"],
        nargs="+",
        help="default: adult",
    )
    board.add_argument(
        "--criterion",
        choices=_CriterionNames(),
        metavar="NAME",
        default=["independence"],
        nargs="+",
        help="one or more of %(choices)s; default: independence",
    )
    board.add_argument("--max-gap", type=_gap, default=0.02, metavar="GAP", help=f"the bound; {default}")
    board.add_argument(
        "--seeds", type=_count, default=5, metavar="N", help=f"how many splits, seeded 0 to N-1; {default}"
    )
    board.add_argument("--jobs", type=_count, default=2, metavar="N", help=f"fits at once; {default}")
    board.add_argument("--output-dir", type=Path, default=Path("hgr-results"), help=default)
    board.add_argument("--sweep", action="store_true", help="try more peers, each at three strengths")
    board.add_argument("--only", nargs="*", metavar="PEER", help="run only these beside HGR")
    board.add_argument("--scheduler", metavar="ADDRESS", help="run the fits on this Dask cluster")
    _embed_options(commands.add_parser("embed", help="turn images into a file for DomainBed's Embeddings"))
    return parser


def _embed_options(embed: argparse.ArgumentParser) -> None:
    embed.add_argument("folder", type=Path, help="holds domain/class/image")
    embed.add_argument("--model", default="resnet18.a1_in1k", help="timm's name; default: %(default)s")
    embed.add_argument("--output", type=Path, default=Path("embeddings.npz"), help="default: %(default)s")


@contextmanager
def _ending_on_signals() -> Iterator[None]:
    """Unwind as for Ctrl-C. By default these end the process at once, and leave its workers running."""
    numbers = [
        one
        for one in signal.Signals
        if one.name in ("SIGTERM", "SIGHUP") and signal.getsignal(one) == signal.SIG_DFL
    ]
    with ExitStack() as restoring:
        for number in numbers if threading.current_thread() is threading.main_thread() else []:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
            restoring.callback(signal.signal, number, signal.SIG_DFL)
        yield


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
    try:
        if (command := options.pop("command")) == "embed":
            from hgr_cli._embed import embed

            return embed(**options)
        if command == "doctor":
            from hgr_cli._doctor import doctor

            return doctor(**options)
        from hgr_cli._leaderboard import leaderboard

        with _ending_on_signals():
            tables = [leaderboard(dataset, **options) for dataset in options.pop("dataset")]
        if failed := sorted({name for rows in tables for name in rows["method"][rows["status"] != "ok"]}):
            raise ValueError(f"some fits of {', '.join(failed)} failed; the status column says why.")
    except (OSError, ValueError) as error:
        print(f"hgr: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
