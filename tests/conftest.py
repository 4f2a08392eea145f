import pytest
from hypothesis import settings

pytest.register_assert_rewrite("driving")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture
def user(tmp_path):
    from driving import User

    return User(tmp_path)


@pytest.fixture(autouse=True)
def notes_are_shown():
    """As under a command. tests/cli/test_output.py checks that the library alone is silent."""
    from finazsm.errors import verbose

    with verbose():
        yield


def pytest_addoption(parser):
    parser.addoption(
        "--thorough",
        action="store_true",
        help="give every engine all the cases that it usually gets a sample of",
    )
