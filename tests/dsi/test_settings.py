import pytest

from feedrank.dsi.settings import TrainingSettings


@pytest.mark.parametrize(("examples", "epochs"), [(1, 420), (2_400, 42), (10_571, 10), (10**6, 10)])
def test_the_default_is_ten_epochs_or_enough_for_420_steps(examples, epochs):
    assert TrainingSettings().epochs_for(examples, trains_encoder=False) == epochs


def test_given_epochs_and_fine_tuning_get_no_more():
    assert TrainingSettings(epochs=0).epochs_for(100, trains_encoder=False) == 0
    assert TrainingSettings().epochs_for(100, trains_encoder=True) == 10
