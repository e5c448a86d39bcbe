import pytest

from support import equipped


@pytest.fixture(scope="session")
def agent(tmp_path_factory):
    return equipped.set_up(tmp_path_factory.mktemp("equipped"))
