import pytest

from feedrank.rules import RulesError, load_rules

IDS = ("0042", "q17", "1e3", "æ,ø")


def load(folder, data, name="b.csv", column=", column: id"):
    (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    rule = "rules: [{name: r, type: exclude, where: {id: {in_list: b}}}]"
    (folder / "rules.yaml").write_text(f"lists: {{b: {{file: {name}{column}}}}}\n{rule}")
    return load_rules(folder / "rules.yaml")


@pytest.mark.parametrize(
    "text",
    [
        'id\n0042\nq17\n1e3\n"æ,ø"',
        '\ufeffID ,why\r\n0042,a\r\n q17 ,"two\r\nlines"\r\n\r\n1e3,\r\n"æ,ø",\r\n,\r\n',
        'sep=;\nwhy;id\na, b;="0042"\n;q17\n;q17\n;1e3\n;æ,ø\n',
        "why\tid\ra\t0042\r\tq17\u00a0\r\t1e3\r\tæ,ø\r",
    ],
)
def test_a_sheet_opens_as_it_was_saved(tmp_path, text):
    assert list(load(tmp_path, text).list_files.values()) == [IDS]


def test_a_text_file_has_a_value_on_each_line(tmp_path):
    assert list(load(tmp_path, "\n".join(IDS), "b.txt", "").list_files.values()) == [IDS]


def test_the_version_follows_the_values_and_not_their_order(tmp_path):
    first, shuffled, longer = (
        load(tmp_path, text).digest for text in ("id\na\nb", "id\nb\na", "id\na\nb\nc")
    )
    assert first == shuffled != longer


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("ids,why\na,b", 'no column "id"'),
        ("id\n1.23457E+18", "what a spreadsheet leaves of a long id"),
        ('id\n"a\nb', "not a table"),
        ("id\na,b", "more cells on line 2"),
        ("id\næ".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_sheet_that_would_lose_ids_is_refused(tmp_path, data, cause):
    with pytest.raises(RulesError, match=cause):
        load(tmp_path, data)
