from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file

from feedrank.dsi.data import Document, Pair
from feedrank.dsi.encoder import device_named, pretrained_encoder
from feedrank.dsi.errors import DsiError
from feedrank.dsi.index import best_rows
from feedrank.dsi.loss import summed_cosines
from feedrank.dsi.settings import TrainingSettings
from feedrank.dsi.storage import FORMAT_VERSION, VERSION_KEY, load_index, save_index
from feedrank.dsi.training import extend, train
from tests.dsi.corpus import NICKNAMES, TEXTS

DOCUMENTS = [Document(id, text, {}) for id, text in TEXTS.items()]
PAIRS = [Pair(nickname, row) for row, nickname in enumerate(NICKNAMES.values())]
SETTINGS = TrainingSettings(epochs=30, batch_size=8, learning_rate=0.03, top_k=3)
CPU = device_named("cpu")


def top(index, count=1):
    return best_rows(index.encoder.encode([pair.query for pair in PAIRS]), index.rows, count).rows


def test_training_from_random_rows_learns_the_pairs(encoder):
    settings = replace(SETTINGS, random_start=True)
    assert top(train(encoder, DOCUMENTS, PAIRS, replace(settings, epochs=0)))[:, 0].tolist() != [*range(8)]
    assert top(train(encoder, DOCUMENTS, PAIRS, settings))[:, 0].tolist() == [*range(8)]


def test_a_lower_alpha_pushes_the_top_rows_apart(encoder):
    plain, varied = (train(encoder, DOCUMENTS, PAIRS, replace(SETTINGS, alpha=alpha)) for alpha in (1, 0.5))
    before, after = (summed_cosines(each.rows, torch.tensor(top(each, 3))).mean() for each in (plain, varied))
    assert after < before - 0.5


def test_the_seed_fixes_the_result(encoder):
    first, again, other = (
        train(encoder, DOCUMENTS, PAIRS, replace(SETTINGS, seed=n)).rows for n in (1, 1, 2)
    )
    assert torch.equal(first, again) and not torch.equal(first, other)


def test_a_vector_does_not_depend_on_the_other_texts(encoder):
    texts = ["bread " * 500, "red", TEXTS["sail"]]
    torch.testing.assert_close(encoder.encode(texts), torch.cat([encoder.encode([text]) for text in texts]))


@pytest.mark.parametrize("fine_tune", [False, True])
def test_a_saved_index_keeps_its_encoder_as_trained(encoder, fine_tune, tmp_path):
    texts = list(TEXTS.values())
    before = encoder.encode(texts)
    index = train(encoder, DOCUMENTS, PAIRS, replace(SETTINGS, fine_tune=fine_tune))
    save_index(index, tmp_path / "index")
    loaded = load_index(tmp_path / "index", CPU)
    after = loaded.encoder.encode(texts)
    assert torch.allclose(before, after, atol=1e-5) != fine_tune
    torch.testing.assert_close(after, loaded.embeddings)
    assert torch.equal(loaded.rows, index.rows)
    assert (loaded.documents, loaded.settings) == (DOCUMENTS, index.settings)


def test_added_documents_are_found_and_leave_the_rest_alone(encoder):
    old = train(encoder, DOCUMENTS[:6], PAIRS[:6], SETTINGS)
    grown = extend(old, DOCUMENTS[6:], PAIRS[6:])
    assert torch.equal(grown.rows[:6], old.rows)
    assert top(grown)[:, 0].tolist() == [*range(8)]
    assert sorted(grown.remembered.targets.tolist()) == [*range(8)]


def test_a_pair_for_an_old_document_trains_its_row_only_if_the_index_misses_it(encoder):
    old = train(encoder, DOCUMENTS[:6], PAIRS[:5], SETTINGS)
    assert top(old)[5, 0] != 5
    grown = extend(old, DOCUMENTS[6:], PAIRS)
    assert top(grown)[:, 0].tolist() == [*range(8)]
    assert torch.equal(grown.rows[:5], old.rows[:5])


def test_a_small_collection_gets_as_many_steps_as_a_large_one(encoder):
    steps = {}

    def progress(each, what):
        steps[what] = len(each)
        return each

    train(encoder, DOCUMENTS, PAIRS, TrainingSettings(), progress)
    assert steps["training"] == 420


def test_a_newer_foreign_or_cut_file_is_refused(encoder, encoder_folder, tmp_path):
    file = tmp_path / "index"
    save_index(train(encoder, DOCUMENTS, [], SETTINGS), file)
    save_file(load_file(file), tmp_path / "newer", {VERSION_KEY: str(FORMAT_VERSION + 1)})
    (tmp_path / "cut").write_bytes(file.read_bytes()[:-100])
    for path, cause in [
        (tmp_path / "newer", "upgrade"),
        (tmp_path / "cut", "damaged"),
        (encoder_folder / "model.safetensors", "not an index from"),
    ]:
        with pytest.raises(DsiError, match=cause):
            load_index(path, CPU)


def test_pickled_weights_are_never_read(encoder, encoder_folder, tmp_path):
    for file in encoder_folder.glob("*.json"):
        (tmp_path / file.name).write_bytes(file.read_bytes())
    torch.save(encoder.model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(DsiError, match="safetensors"):
        pretrained_encoder(str(tmp_path), CPU)
