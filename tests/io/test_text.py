import csv
import gzip
import io
import itertools
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geowhiten._io.destination import Destination
from geowhiten._io.reading import Reading
from geowhiten._io.source import Source

PIECES = [*"\"',;\t|\\# \n\r=-@é\u2028\x0c", "\r\n", '""', "a", "1", "NA", "'s"]
CELLS = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)


def rows_of(path, **options):
    table = Source(Path(path), Reading(**options), ["x", "y"]).read()
    return [[cell or "" for cell in row] for row in zip(*table.to_pydict().values(), strict=True)]


@pytest.fixture(params=[1 << 24, 9], ids=["one block", "many blocks"])
def path(request, tmp_path, monkeypatch):
    monkeypatch.setattr("geowhiten._io.formats.text.BLOCK_CHARACTERS", request.param)
    monkeypatch.setattr("geowhiten._io.formats.text.SEARCHED_ROWS", 3)
    return tmp_path / "t.csv"


def test_rows_in_equal_rows_out_whatever_the_cells_hold(path):
    @settings(max_examples=150)
    @given(
        st.lists(st.tuples(CELLS, CELLS), max_size=8),
        st.sampled_from(",;\t|"),
        st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    def check(pairs, delimiter, quoting):
        rows = [[a, str(i), "2", "3", "4", b] for i, (a, b) in enumerate(pairs)]
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
            writer.writerows([["a", "x", "y", "z", "w", "b"], *rows])
        assert rows_of(path) == rows
        out = path.with_name("out.tsv" if delimiter == "\t" else "out.csv")
        Destination(out, verbatim=True).write(Source(path, Reading()).batches())
        with out.open(newline="", encoding="utf-8") as file:
            assert list(csv.reader(file, delimiter=",\t"[delimiter == "\t"]))[1:] == rows

    check()


def test_lines_typed_without_quoting_all_become_rows_or_one_is_named(path):
    typed = st.lists(st.sampled_from(['"', '"', "'", "a", " ", "#", "\\"]), max_size=3).map("".join)

    @settings(max_examples=200)
    @given(st.lists(st.tuples(typed, typed), min_size=1, max_size=6))
    def check(pairs):
        path.write_text("a,x,y,b\n" + "".join(f"{a},{i},0,{b}\n" for i, (a, b) in enumerate(pairs)))
        try:
            outcome = [row[1] for row in rows_of(path)]
        except ValueError as error:
            outcome = str(error)
        assert ", line " in outcome or outcome == [str(i) for i in range(len(pairs))]

    check()


LINES = [f"s{row},{row},1" for row in range(12)]


@pytest.mark.parametrize(
    ("changes", "line"),
    [
        ({4: '",4,1', 9: '",9,1'}, 6),
        ({4: '",4,1', 5: '",5,1'}, 6),
        ({7: 's7,7,"1'}, 9),
        ({7: '"Old" mill,7,1'}, 9),
        ({row: f"s{row},{row},1,B" for row in range(6, 12)}, 8),
        ({8: "s8,8,1,resampled"}, 10),
        ({8: "s8,8"}, 10),
        ({11: "\nExported from the register"}, 14),
        ({1: '"two\r\nlines",1,1\r', 2: "s2,2,1\rs2,2,1", 10: "# a remark"}, 14),
    ],
    ids=str,
)
def test_a_line_that_is_no_row_is_named(path, changes, line):
    lines = [changes.get(row, text) for row, text in enumerate(LINES)]
    path.write_bytes("\n".join(["site,x,y", *lines]).encode())
    with pytest.raises(ValueError, match=f"line {line} "):
        rows_of(path)


def test_apostrophes_and_inch_marks_are_text(path):
    names = ["'s Gravenweg", "b", '5" pipe', "Millers'", '3" pipe']
    path.write_text("site,x,y\n" + "".join(f"{name},1,2\n" for name in names))
    assert [row[0] for row in rows_of(path)] == names


def test_a_first_quoted_cell_far_down_is_read(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("site,x,y\n" + "a,1,2\n" * 29_999 + '"Salem, OR",3,4\n')
    rows = rows_of(path)
    assert (len(rows), rows[-1]) == (30_000, ["Salem, OR", "3", "4"])


@pytest.mark.parametrize(
    "text",
    [
        "site,x,y\r\na b,1,2\nc,3,4\r   \n",
        "Survey; of 2020; by; us\nx marks,the,spot\nsite|x|y\na b|1|2\nc|3|4",
        "site,x,y\na b,1,2,\nc,3,4,,\n",
        'site, x, y\n"a b", "1", 2\nc, 3, 4\n',
        ' site     x \t y\n"a b"   1     2 \n\n    c    3  4\n',
        '# site x y\n"a b" 1 2\nc 3 4\n',
        '"site\nname",x,y\na b,1,2\nc,3,4\n',
    ],
)
def test_the_line_with_the_needed_names_settles_the_layout(path, text):
    path.write_bytes(text.encode())
    assert rows_of(path) == [["a b", "1", "2"], ["c", "3", "4"]]


def test_rows_above_a_better_header_are_not_passed_over(tmp_path):
    (path := tmp_path / "t.csv").write_text("site,x,y\na,1,2\nsite,x,y,lon,lat\nb,3,4,5,6\n")
    with pytest.raises(ValueError, match=r"\['a', '1', '2'\] above the header"):
        rows_of(path)
    assert rows_of(path, skip=2) == [["b", "3", "4", "5", "6"]]


def test_a_row_of_totals_is_named_but_a_site_called_total_is_a_site(path):
    path.write_text("site,x,y\na,1,2\nb,3,5\nTotal,4,7\n,,\n")
    with pytest.raises(ValueError, match=r"Row 3 .* sums up"):
        rows_of(path)
    path.write_text("site,x,y\na,1,2\nb,3,5\nTotal,5,1\n")
    assert len(rows_of(path)) == 3


def test_an_xyz_file_needs_no_header(tmp_path):
    (path := tmp_path / "t.xyz").write_text("1 2 3\n4 5 6\n")
    assert Source(path, Reading(), ["z"]).read().to_pydict() == {
        "x": ["1", "4"],
        "y": ["2", "5"],
        "z": ["3", "6"],
    }


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "mac_roman"])
def test_an_encoding_is_named_and_never_guessed(path, encoding):
    name = "Moulin d\u2019Été \u2013 nord"
    path.write_text(f"site\tx\ty\n{name}\t1\t2\n", encoding=encoding)
    with pytest.raises(ValueError, match="--encoding"):
        rows_of(path)
    assert rows_of(path, encoding=encoding) == [[name, "1", "2"]]


def test_a_truncated_archive_is_an_error(tmp_path):
    text = "x,y\n" + "".join(f"{row},{row**2}\n" for row in range(5_000))
    (path := tmp_path / "t.csv.gz").write_bytes(gzip.compress(text.encode())[:-2_000])
    with pytest.raises(ValueError, match="Cannot read"):
        rows_of(path)


@pytest.mark.parametrize(
    ("name", "kind"), [("t.xls", "workbook"), ("t.zip", "archive"), ("t.TIF", "raster")]
)
def test_a_format_that_is_not_read_is_named(tmp_path, name, kind):
    (tmp_path / name).write_bytes(b"\xd0\xcf")
    with pytest.raises(ValueError, match=f"{kind}, which geowhiten does not read"):
        rows_of(tmp_path / name)


def test_formulas_stay_text_and_numbers_stay_as_they_are(tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "-low", "+31 (0)20"]
    harmless = ["-1.5", "+3", "-1,5", "-1e-5", "-.5", "-5%", "-", "--", "-inf", "a=b", "'=1", ""]
    table = pa.table({"=name": formulas + harmless, "-1": [-1.0] * 20})
    path = tmp_path / "t.csv"
    assert Destination(path).write(itertools.repeat(table, 2)) == 2 * len(formulas) + 1
    header, *rows = csv.reader(io.StringIO(path.read_text()))
    assert header == ["'=name", "-1"]
    assert rows == [[cell, "-1"] for cell in [f"'{each}" for each in formulas] + harmless] * 2
    assert Destination(tmp_path / "again.csv").write(Source(path, Reading()).batches()) == 0
    for kept in (Destination(path, verbatim=True), Destination(tmp_path / "t.parquet")):
        assert kept.write([table]) == 0
        assert [row[0] for row in rows_of(kept.path)] == formulas + harmless


def test_lists_and_bytes_reach_a_text_file(tmp_path):
    Destination(tmp_path / "t.csv").write([pa.table({"a": [[1, 2], None], "b": [b"\xff", None]})])
    assert (tmp_path / "t.csv").read_text() == 'a,b\n"[1, 2]","ff"\n,\n'
