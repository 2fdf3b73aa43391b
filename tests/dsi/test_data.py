import pyarrow
import pyarrow.parquet
import pytest

from feedrank.dsi.data import Document, Pair, Query, read_documents, read_pairs, read_queries
from feedrank.dsi.errors import DsiError
from feedrank.formats.writing import UnwritableFile, replacing
from tests.dsi.corpus import write_lines


class Refused(list):
    def __call__(self, line, refusal):
        self.append((line.number, str(refusal)))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ({"id": "7", "text": "again"}, "already a document"),
        ({"id": "old", "text": "again"}, "already a document"),
        ({"id": "b"}, "`text`"),
        ({"id": "b", "text": " "}, "`text` is blank"),
        ({"id": "", "text": "x"}, "cannot be empty"),
        ({"id": "b", "text": "x", "published_at": "soon"}, "published_at"),
    ],
)
def test_a_bad_document_is_refused_and_the_rest_are_read(tmp_path, line, cause):
    file = write_lines(tmp_path / "d.jsonl", [{"id": 7, "text": "a", "nsfw": True}, line])
    refused = Refused()
    assert read_documents(file, refused, [Document("old", "o", {})]) == [Document(7, "a", {"nsfw": True})]
    [(number, text)] = refused
    assert number == 2 and cause in text


def test_documents_can_be_parquet(tmp_path):
    file = tmp_path / "d.parquet"
    pyarrow.parquet.write_table(pyarrow.table({"id": [1], "text": ["a"], "creator": [None]}), file)
    assert read_documents(file, Refused()) == [Document(1, "a", {})]


def test_a_pair_names_its_document_by_number_or_text(tmp_path):
    file = write_lines(tmp_path / "p.jsonl", [{"query": "q", "document_id": id} for id in (7, "7", "x")])
    refused = Refused()
    assert read_pairs(file, [Document("a", "a", {}), Document(7, "b", {})], refused) == [Pair("q", 1)] * 2
    assert refused == [(3, "none of the documents has the id 'x'")]


def test_a_query_keeps_its_request_fields(tmp_path):
    line = {"query": "q", "document_id": "a", "user_id": "u", "request_id": None}
    [(_, query)] = read_queries(write_lines(tmp_path / "q.jsonl", [line]), Refused())
    assert query == Query("q", {"user_id": "u"})


def test_an_empty_file_is_an_error(tmp_path):
    file = write_lines(tmp_path / "empty.jsonl", [])
    with pytest.raises(DsiError, match="no new documents"):
        read_documents(file, Refused())
    with pytest.raises(DsiError, match="no pairs"):
        read_pairs(file, [], Refused())


def test_a_failed_write_keeps_the_old_file(tmp_path):
    file = tmp_path / "index"
    file.write_text("old")
    with pytest.raises(UnwritableFile, match="No space"), replacing(file) as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert list(tmp_path.iterdir()) == [file] and file.read_text() == "old"
