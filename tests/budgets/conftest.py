"""A made-up server whose figures are known, for costs and budgets."""

import pytest

from budgets.shop import shop


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    return shop().save(tmp_path_factory.mktemp("shop") / "shop.heddle")
