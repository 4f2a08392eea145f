import pytest
from hypothesis import settings

pytest.register_assert_rewrite("driving")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture
def user(tmp_path):
    from driving import User

    return User(tmp_path)
