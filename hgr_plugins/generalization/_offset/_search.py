"""Search the gathered rows, by the probe and then by the critic, and warn of what the search cannot show."""

import torch

from hgr_plugins._torch.seeding import aside
from hgr_plugins._utils.warn import warn
from hgr_plugins.generalization._offset._probe import FIRST_LOOK, Finding, Probe
from hgr_plugins.generalization._offset._reservoir import Reservoir, in_batches
from hgr_plugins.generalization._offset._shortcut import Shortcut

_ROWS_A_CELL = 20


def search_sample(
    sample: Reservoir, probe: Probe | None, critic: Shortcut | None, device: torch.device
) -> Finding | None:
    """Return what there is to find, or None while rows are still to be gathered.

    An early search counts only if it finds a shortcut, and the sample keeps its rows for the full one.
    """
    early = not probe and sample.overdue
    if probe and critic and sample.categorical:  # how often an input comes is then the evidence
        probe.leads, probe = 0, None
    finding = probe.look(sample, device) if probe else None
    if not probe and (early or sample.complete):
        finding = Finding("not searched", *sample.collect(device, keep=early))
    if not finding or not critic or finding.status == "found":
        return finding
    views = finding.audit._replace(x=in_batches(critic.view, finding.audit.x, device)).to(device)
    with aside():
        status = critic.fit(finding.fitting, views, finding.records, provisional=early)
    if early and status != "found":
        return None
    if probe and status == "found":
        probe.leads = 0  # its head rests on that shortcut
    settled = status == "found" or finding.status == "not searched"
    return finding._replace(status=status) if settled else finding


def warn_of_doubts(finding: Finding, n_classes: int, n_domains: int) -> None:
    n_rows = len(finding.fitting.y)
    if finding.status == "not searched":
        warn(
            f"No shortcut was searched for, since {n_rows} distinct rows are too few for "
            f"{n_classes} classes in {n_domains} domains. This trains as ERM.",
            UserWarning,
        )
    elif finding.status == "unclear":
        warn(
            "What separates the classes differs between the domains, but no cue could be inferred, so "
            "this trains as ERM. It may be faint, or one domain may be harder.",
            UserWarning,
        )
    if finding.status != "found" and (each := n_rows / (n_classes * n_domains)) < _ROWS_A_CELL:
        warn(
            f"The search for a shortcut has about {each:.0f} row(s) for each of {n_classes} classes "
            f"in each of {n_domains} domains, and needs at least {_ROWS_A_CELL}, so finding none "
            "means little. Merge classes, or raise search_rows (in DomainBed, hgr_search_rows) if there "
            "are more rows; the rows of large inputs are capped.",
            UserWarning,
        )


def warn_of_early_checkpoint(probe: Probe | None) -> None:
    model = "a constant"
    if probe and probe.leads:
        model = f"by a linear model of {probe.n_sources} rows, less the likeliest shortcut"
    elif probe:
        model += f" (a linear model takes {FIRST_LOOK} distinct rows)"
    warn(
        f"This checkpoint comes before the search for a shortcut, and predicts {model}. If it is the last, "
        "train for longer or lower search_rows (in DomainBed, hgr_search_rows).",
        UserWarning,
    )
