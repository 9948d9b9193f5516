"""Search the gathered rows, by the probe and then by the critic, and warn of what the search cannot show."""

import torch

from hgr_plugins._torch.seeding import restoring_random_state
from hgr_plugins._utils import warn
from hgr_plugins.generalization._offset._probe import Finding, Probe
from hgr_plugins.generalization._offset._reservoir import Reservoir, in_batches
from hgr_plugins.generalization._offset._shortcut import Shortcut

_ROWS_PER_CELL = 20  # a rule of thumb; it only decides a warning


def search_sample(
    sample: Reservoir, probe: Probe, critic: Shortcut | None, device: torch.device
) -> Finding | None:
    """Return None if no search was due, and a finding without a status while rows are to come.

    The critic finds cues that are not linear, but would take style for one. In features that a linear model
    reads well, it would also take a harder domain for one, so there it needs the probe to see nothing.
    """
    # In a table of categories, how often an input comes is evidence, which only the critic weighs rightly.
    finding = probe.search_if_due(sample, device, leave_to_critic=bool(critic and sample.categorical))
    if not (finding and finding.status and critic) or probe.has_style:
        return finding
    if probe.predicts and finding.status in ("found", "unclear"):
        return finding
    features = in_batches(critic.extractor, finding.validation.x, device)
    validation = finding.validation._replace(x=features).to(device)
    with restoring_random_state():
        status = critic.fit(finding.fitting, validation, finding.copy_ids)
    if status == "found":
        probe.forget_head()  # which rests on that shortcut
    return finding if status == "not searched" else finding._replace(status=status)


def warn_if_too_few_rows(finding: Finding, n_classes: int, n_domains: int) -> None:
    n_rows = len(finding.fitting.y)
    if finding.status == "not searched":
        warn(
            f"No shortcut was searched for, since {n_rows} distinct rows are too few for "
            f"{n_classes} classes in {n_domains} domains. This trains as ERM.",
            UserWarning,
        )
    if finding.status != "found" and (each := n_rows / (n_classes * n_domains)) < _ROWS_PER_CELL:
        warn(
            f"The search for a shortcut has about {each:.0f} row(s) for each of {n_classes} classes "
            f"in each of {n_domains} domains, and needs at least {_ROWS_PER_CELL}, so finding none "
            "means little. Merge classes, or raise search_rows (in DomainBed, hgr_search_rows) if there "
            "are more rows; the rows of large inputs are capped.",
            UserWarning,
        )
