"""The example that all the algorithms share, for ``with_example``. The manual reads it without DomainBed."""

EXAMPLE = """
>>> import torch
>>> from hgr_domainbed import {name}
>>> from domainbed.hparams_registry import default_hparams
>>> model = {name}((5,), 2, 2, default_hparams("{name}", "Debug28"))
>>> x, y = torch.randn(2, 8, 5), torch.randint(2, (2, 8))
>>> list(model.update(list(zip(x, y))))  # an (x, y) batch from each domain
{output}
>>> model.predict(x[0]).shape
torch.Size([8, 2])"""
