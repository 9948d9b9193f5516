"""Tell the user of a run what ``HGRSufficiency`` has found."""

from collections.abc import Mapping
from itertools import count, islice
from typing import Any

from hgr_domainbed._host_run import host_flags, run_folder
from hgr_plugins.generalization import OffsetLearner, ShortcutReport

_NOTICES = {
    "searching": "has not searched for a shortcut yet, and gathers rows for that",
    "offset": "found a shortcut; the offset is on",
    "released": "released the offset, since the network alone is much better; training goes on as ERM",
    "not_searched": "had too few rows to search for a shortcut; training goes on as ERM",
    "no_shortcut": "found no shortcut; training goes on as ERM",
}


class PhaseReporter:
    """Prints each change of phase, and keeps ``shortcut.txt`` in the run's folder up to date."""

    def __init__(self, hparams: Mapping[str, Any]) -> None:
        self.names = {key: hparams.get(f"{key}_names") for key in ("class", "domain")}
        self.phase: str = ""
        self.report: ShortcutReport | None = None

    def __call__(self, learner: OffsetLearner) -> None:
        phase, report = learner.phase, learner.report
        if learner.n_domains == 1 or (phase == self.phase and report is self.report):
            return
        text = f"HGRSufficiency: {_NOTICES[phase]}." + (self._details(report, learner) if report else "")
        if phase != self.phase:
            print(text)
        if folder := run_folder():
            (folder / "shortcut.txt").write_text(text + "\n", encoding="utf-8")
        self.phase, self.report = phase, report

    def _details(self, report: ShortcutReport, learner: OffsetLearner) -> str:
        """Describe the cue and its cost, with the names of the training domains and of the classes."""
        held_out = host_flags().test_envs if run_folder() else []
        trained = islice((env for env in count() if str(env) not in held_out), learner.n_domains)
        domains = [self.names["domain"][env] if self.names["domain"] else f"env{env}" for env in trained]
        rates = report.rates.rename(index=dict(enumerate(domains)), level="domain")
        rates = rates.rename(index=dict(enumerate(self.names["class"] or [])), level="class")
        return (
            "\nThe share of each class and domain's rows that show each value of the cue:\n"
            f"{rates.to_string(float_format='{:.0%}'.format)}\n"
            f"Removing the cue costs {100 * report.cost:.1f} points on {report.validation_rows} validation "
            f"rows of the training domains: {report.accuracy_with_cue:.1%} are right with it, and "
            f"{report.accuracy_without_cue:.1%} without."
        )
