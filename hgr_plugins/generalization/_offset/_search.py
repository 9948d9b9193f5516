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
    """Return what there is to find, or None while rows are still to be gathered."""
    if probe and critic and sample.categorical:  # how often an input comes is then the evidence
        probe.leads, probe = 0, None
    if probe:
        finding = probe.look(sample, device)
    else:
        finding = Finding("not searched", *sample.collect(device)) if sample.complete else None
    if not finding or not critic or finding.status == "found":
        return finding
    status = _fit_critic(critic, finding, device)
    if probe and status == "found":
        probe.leads = 0  # its head rests on that shortcut
    settled = status == "found" or finding.status == "not searched"
    return finding._replace(status=status) if settled else finding


def search_early(sample: Reservoir, critic: Shortcut, device: torch.device) -> Finding | None:
    """Return a shortcut if the rows so far show one. The sample keeps them for the full search."""
    finding = Finding("found", *sample.collect(device, keep=True))
    return finding if _fit_critic(critic, finding, device) == "found" else None


def _fit_critic(critic: Shortcut, rows: Finding, device: torch.device) -> str:
    views = rows.audit._replace(x=in_batches(critic.view, rows.audit.x, device)).to(device)
    with aside():
        return critic.fit(rows.fitting, views, rows.records)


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
