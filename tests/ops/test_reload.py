import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from feedrank.ops.releases.watched_file import QUIET_SECONDS, WatchedFile
from feedrank.rules import RulesError, parse_rules
from feedrank.service import Service
from feedrank.state.memory import MemoryStore
from tests.ops.messages import candidates, request

GOOD = """\
size: 10
rules:
  - {name: cap, type: quota, per: creator, max: 2}
  - name: takedown
    type: exclude
    where:
      id:
        - q17
        - q18
"""
EDITED = GOOD.replace("size: 10", "size: 20")


class Desk:
    """A watched file, with a clock that moves only when told."""

    def __init__(self, path, text=GOOD):
        self.path, self.now = path, 0.0
        path.write_text(text)
        self.watched = WatchedFile(path, lambda: self.now)
        assert self.watched.first().digest == version(text)

    def settle(self):
        assert self.watched.poll() is None
        self.now += QUIET_SECONDS
        rules = self.watched.poll()
        return rules and rules.digest

    def save(self, text):
        self.path.write_text(text)
        return self.settle()

    def rename_in(self, text):
        new = self.path.with_name("new")
        new.write_text(text)
        new.replace(self.path)
        return self.settle()


def version(text):
    return parse_rules(text).digest


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path / "rules.yaml")


def test_a_file_saved_in_place_or_renamed_is_loaded_once(desk):
    assert desk.settle() is None
    assert desk.save(EDITED) == version(EDITED)
    assert desk.settle() is None
    assert desk.rename_in("size: 3\n") == version("size: 3")


def test_a_config_map_that_swaps_its_symlink_is_loaded(tmp_path):
    for folder in ("old", "new"):
        (tmp_path / folder).mkdir()
    (tmp_path / "..data").symlink_to("old")
    (tmp_path / "rules.yaml").symlink_to("..data/rules.yaml")
    desk = Desk(tmp_path / "rules.yaml")
    (tmp_path / "new/rules.yaml").write_text("size: 12\n")
    (tmp_path / "..data_tmp").symlink_to("new")
    (tmp_path / "..data_tmp").replace(tmp_path / "..data")
    assert desk.settle() == version("size: 12")


def test_a_file_that_is_still_growing_is_not_judged(desk):
    for length in range(0, len(EDITED), 20):
        desk.path.write_text(EDITED[:length])
        desk.now += QUIET_SECONDS
        assert desk.watched.poll() is None
    assert desk.save(EDITED) == version(EDITED)


@pytest.mark.parametrize(
    ("text", "cause"), [("", "empty"), ("sise: 3\n", "did you mean size"), (None, "read")]
)
def test_a_bad_file_is_reported_once_and_so_is_its_repair(desk, text, cause):
    desk.path.unlink() if text is None else desk.path.write_text(text)
    with pytest.raises(RulesError, match=cause):
        desk.settle()
    assert desk.settle() is None
    assert desk.save(GOOD) == version(GOOD)


@pytest.mark.parametrize("save", [Desk.save, Desk.rename_in])
def test_no_cut_that_loses_any_of_an_exclusion_is_loaded(desk, save):
    for length in range(len(GOOD.rstrip())):
        with pytest.raises(RulesError):
            save(desk, GOOD[:length])


def test_no_cut_of_a_file_with_an_end_mark_is_loaded(tmp_path):
    whole = "size: 10\ndiversity: mmr\nfreshness: {boost: 0.2}\n...\n"
    desk = Desk(tmp_path / "rules.yaml", whole)
    for length in range(len(whole.rstrip())):
        with pytest.raises(RulesError):
            desk.save(whole[:length])


def test_the_last_exclusion_can_be_removed_on_purpose(desk):
    shorter = GOOD.partition("  - name: takedown")[0]
    with pytest.raises(RulesError, match=r'half saved.*"takedown".*three dots'):
        desk.save(shorter)
    assert desk.save(shorter + "...\n") == version(shorter)


def test_ordinary_edits_are_not_taken_for_cuts(desk):
    longer = GOOD + "  - {name: nsfw, type: exclude, where: {nsfw: true}}\n"
    boosted = GOOD + "  - {name: all, type: boost, factor: 2}\nfreshness: {boost: 0.1}\n"
    edits = [
        longer,
        GOOD.replace("q18", "q19"),
        boosted,
        boosted.rpartition("freshness")[0],
        boosted.replace("        - q17\n", ""),
    ]
    assert [desk.save(text) for text in edits] == list(map(version, edits))


def test_no_slate_mixes_two_versions_while_the_rules_change():
    texts = [
        f"size: {size}\nrules: [{{name: x, type: exclude, where: {{id: {out}}}}}]"
        for size, out in ("1a", "2b")
    ]
    versions = list(map(parse_rules, texts))
    service, slates = Service(MemoryStore(), versions[0]), set()

    def switch():
        for turn in range(100):
            service.use_rules(versions[turn % 2])
            time.sleep(0.001)

    with ThreadPoolExecutor(1) as pool:
        switching = pool.submit(switch)
        while not switching.done():
            for answer in service.rerank([request(candidates(a={}, b={}, c={}), record=False)] * 5):
                slate = answer.result.slate
                slates.add((slate.rules_version, "".join(item.id for item in slate.items)))
        switching.result()
    assert slates == {(versions[0].digest, "b"), (versions[1].digest, "ac")}
