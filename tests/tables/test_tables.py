import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catloop.errors import DataError
from catloop.tables import sheet
from catloop.tables.blocks import Vocabulary
from catloop.tables.numbers import to_number
from catloop.tables.table import parse_table
from catloop.tables.writing import to_csv, write_once


def read(content):
    table = parse_table(content, "file", Vocabulary.of(["method", "y"]))
    columns = table.require(["method", "y"])
    return [
        (cells[columns["method"]], table.number(cells[columns["y"]], columns["y"]))
        for _, cells in table.rows
    ]


def workbook(**rows_by_sheet):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for name, rows in rows_by_sheet.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "method,y\nFällung,1250.5\nsol-gel,-0.25\n",
        "method;y\r\nFällung;1.250,5\r\nsol-gel;-0,25\r\n",
        'Run 7, by method\n\n Y (%) \t METHOD\n"1,250.5"\tFällung\n\n\t\n-2.5e-1\tsol-gel',
        "sep=;\nmethod;y;\nFällung;1250.5;\n# a remark\nsol-gel;-.25;\nAverage;625.125;\n",
    ],
)
def test_files_as_people_save_them(text, encoding):
    assert read(text.encode(encoding)) == [("Fällung", 1250.5), ("sol-gel", -0.25)]


def test_the_right_worksheet_is_found_and_rivals_are_refused():
    data = [["method", "y"], ["wet", 2.5]]
    assert read(workbook(Notes=[["hello", "there"]], Data=[["Title"], [], *data])) == [("wet", 2.5)]
    with pytest.raises(DataError, match='"May" from row 1 and sheet "June"'):
        read(workbook(May=data, June=data))


def test_a_cell_shown_as_a_percentage_is_read_as_shown():
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["y", "z"])
    book.active.append([0.186, 18.6])
    book.active["A2"].number_format, book.active["B2"].number_format = "0.0%", '0.0"%"'
    book.save(content)
    assert parse_table(content.getvalue(), "file", Vocabulary.of(["y"])).rows == [
        (2, ["18.6%", "18.6"])
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"method;y\nwet;1,234\n", "could be 1234 or 1.234"),
        (b"method,y\nwet,1,5\n", "row 2: has 3 cells but the header has 2"),
        (b"method,y,y\nwet,1,2\n", "could each be"),
        (b"", "holds no table"),
        (b"\xd0\xcf\x11\xe0 old", "not a readable workbook"),
        (workbook(Data=[["method", "y"]])[:900], "not a readable workbook"),
        (b'method,y\n"wet,1\ndry,2\n', "row 2: a quotation mark is never closed"),
    ],
    ids=range(7),
)
def test_refusals_name_their_cause(content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


def test_a_table_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(sheet, "MAX_ROWS", 200)
    with pytest.raises(DataError, match="row 201: the table is past the limit"):
        read(b"method,y\n" + b"wet,1\n" * 300)


@given(st.floats(-1e12, 1e12))
def test_numbers_survive_either_convention(number):
    grouped = f"{number:,.4f}"
    assert to_number(repr(number)) == number
    assert to_number(grouped.translate(str.maketrans(",.", ".,"))) == float(
        grouped.replace(",", "")
    )


@given(st.binary(max_size=200))
def test_any_bytes_give_a_table_or_a_data_error(content):
    try:
        table = parse_table(content, "file", Vocabulary.of(["y"]))
    except DataError as error:
        assert str(error).startswith("file: ")
    else:
        assert all(len(cells) == len(table.header) for _, cells in table.rows)


def test_text_never_becomes_a_formula():
    assert to_csv([["=1+1", "@x", "-wet", -1.5, None, float("nan")]]) == "'=1+1,'@x,'-wet,-1.5,,\n"


def test_an_existing_file_is_never_overwritten(tmp_path):
    write_once(tmp_path / "sheet", b"filled in")
    write_once(tmp_path / "sheet", b"blank")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"filled in"]
