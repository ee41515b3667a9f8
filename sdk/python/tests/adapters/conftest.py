"""Has pytest explain the failed assertions of the shared tests."""

import pytest

pytest.register_assert_rewrite("scene")
