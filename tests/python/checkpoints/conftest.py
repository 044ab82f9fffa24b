import contextlib

import pytest
import ranks

import training


@pytest.fixture(scope="session")
def saved_by_ranks(tmp_path_factory):
    """A folder with a checkpoint of each kind that four ranks of torch save."""
    folder = tmp_path_factory.mktemp("ranks")
    with contextlib.chdir(folder):
        ranks.launch(4, training.save_in_every_way)
    return folder
