import pytest

from tests.export.folder import Folder


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "public")
