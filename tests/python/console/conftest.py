import pytest

from browsing import console
from harness import ACCOUNT, ADMIN_TOKEN, KEY, Smalt

CONFIG = f"""
movable_clock = true

[accounts.{ACCOUNT}]
blob_soft_delete_days = 7
container_soft_delete_days = 7
share_soft_delete_days = 7

[accounts.versioned]
keys = ["{KEY}"]
versioning = true

[accounts.lake]
keys = ["{KEY}"]
hierarchical_namespace = true
blob_soft_delete_days = 7

[identities.reader]
roles = [{{ role = "Storage Queue Data Reader", scope = "{ACCOUNT}" }}]
"""


@pytest.fixture
def smalt(tmp_path):
    (config := tmp_path / "smalt.toml").write_text(CONFIG)
    with Smalt("--in-memory", ADMIN_TOKEN, "--geo-lag=0s", "--config", config).keep_ports() as server:
        yield server


@pytest.fixture
def page(browser, smalt):
    with console(browser, smalt) as page:
        page.get_by_label("Account").select_option(ACCOUNT)
        yield page
