import pytest

from hgr_plugins.audit import audit


@pytest.fixture(scope="session")
def report(loans):
    roles = {"label": "repaid", "decision": "approved", "score": "score", "positive": "yes"}
    return audit(loans, attribute=["sex", "race"], **roles)
