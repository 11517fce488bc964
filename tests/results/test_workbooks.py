"""Workbooks as openpyxl writes them, and as LibreOffice saves them in each format."""

import datetime
import io
import subprocess
import zipfile

import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font

from catloop.errors import DataError
from tests.reading import findings, problems, read, workbook
from tests.support import program

FORMATS = ("xlsx", "xls", "ods", "csv")
WORKBOOKS = FORMATS[:3]


def _formatted(book):
    sheet = book["Data"]
    sheet.merge_cells("A1:C1")
    sheet["C4"].number_format = "0.0%"
    sheet["C5"].number_format = '0.00"%"'
    sheet["C6"].number_format = '#,##0.0" at 50% load"'


def _merged_and_hidden(book):
    book["Data"].merge_cells("A2:A3")
    book["Data"].row_dimensions[4].hidden = True
    book["Data"].column_dimensions["B"].hidden = True
    book["Old"].sheet_state = "hidden"


def _unit_in_format(book):
    book["Data"]["B1"].number_format = '@" (mV)"'


def _shown_as(**formats):
    def change(book):
        for place, number_format in formats.items():
            book["Data"][place].number_format = number_format

    return change


def _struck(book):
    for place in ("A2", "B2", "C2", "C3", "D4"):
        book["Data"][place].font = Font(strike=True)


def _rich(start, end, **font):
    return CellRichText(start, TextBlock(InlineFont(**font), end))


ORIGINALS = {
    "label": workbook(_shown_as(B2='0.0 "V vs RHE"'), Data=[["Ni", "y"], [1, 1.5]]),
    "signs": workbook(
        _shown_as(B2='"<"0.0', B3='[>100]">"0;0', B4='[>100]">"0;0', B5="0%", B6="0%"),
        Data=[["Ni", "y"], [1, 2], [1, 200], [1, 3], [1, 40], [1, 1.04]],
    ),
    "struck": workbook(
        _struck, Data=[["Ni", "y", "z", "memo"], [1, 2, 3], [2, 4, 5], [1.5, 6, 7, "redo"]]
    ),
    "rich": workbook(
        Data=[
            ["Ni", "y"],
            [1, _rich("31", "2", vertAlign="superscript")],
            [1, _rich("10", "-2", vertAlign="superscript")],
            [2, _rich("310 ", "290", strike=True)],
        ]
    ),
    "formats": workbook(
        _formatted,
        Data=[["Run 7"], [], ["Ni", "Fe", "y"], [1, 1, 0.186], [2, 0, 18.6], [0, 2, 1.234]],
    ),
    "formulas": workbook(
        Data=[
            ["run", "Ni", "Fe", "y"],
            [1, 0.5, "=2-B2", 4],
            [2, 2, '=IF(B3=2,"",1)', "=1/0"],
            [3, 1, 0, 7],
            ["Average", "=AVERAGE(B2:B4)", None, "=AVERAGE(D2,D4)"],
        ]
    ),
    "merged": workbook(
        _merged_and_hidden,
        Data=[["M1", "M2", "y"], ["Ni", "Fe", 5], [None, "Co", 6], ["Cu", "Cu", 7]],
        Old=[["M1", "y"], ["Mn", 1]],
    ),
    "dates": workbook(Data=[["Ni", "y"], [1, datetime.date(2027, 1, 5)], [2, datetime.time(1, 2)]]),
    "heading": workbook(_unit_in_format, Data=[["Ni", "y"], [1, 350]]),
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Return a function from a name and a format to the file that LibreOffice saved."""
    office, folder = program("soffice"), tmp_path_factory.mktemp("office")
    for name, content in ORIGINALS.items():
        (folder / f"{name}.xlsx").write_bytes(content)
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    for suffix in FORMATS:  # one call converts all files, but only to one format
        command = [office, profile, "--headless", "--convert-to", suffix, "--outdir", "saved"]
        command += [f"{name}.xlsx" for name in ORIGINALS]
        subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=120)
    return lambda name, suffix: folder / "saved" / f"{name}.{suffix}"


@pytest.mark.parametrize("suffix", WORKBOOKS)
def test_only_a_true_percent_format_changes_a_number(saved, suffix):
    assert read(saved("formats", suffix), unit="%") == ["Ni1 Fe1: 18.6", "Ni2: 18.6", "Fe2: 1.234"]


@pytest.mark.parametrize("suffix", FORMATS)
def test_formulas_count_with_their_saved_values(saved, suffix):
    assert read(saved("formulas", suffix)) == ["Ni0.5 Fe1.5: 4", "Ni2: invalid", "Ni1: 7"]


@pytest.mark.parametrize("suffix", WORKBOOKS)
def test_merged_cells_are_filled_and_hidden_rows_need_a_word(saved, suffix):
    path = saved("merged", suffix)
    with pytest.raises(DataError, match=r"hidden rows \(4\).*\[results\] hidden"):
        findings(path)
    assert read(path, hidden="skip") == ["Ni1 Fe1: 5", "Ni1 Co1: 6"]
    assert read(path, hidden="read")[2] == "Cu2: 7"
    notes = "\n".join(findings(path, hidden="skip").notes)
    assert "Hidden columns that were read: M2" in notes and "since it is hidden" in notes


@pytest.mark.parametrize("suffix", FORMATS)
def test_dates_are_no_numbers(saved, suffix):
    assert problems(saved("dates", suffix)).count("is a date or time") == 2


@pytest.mark.parametrize("suffix", WORKBOOKS)
def test_a_unit_that_a_heading_only_shows_counts(saved, suffix):
    assert read(saved("heading", suffix), unit="V") == ["Ni1: 0.35"]


@pytest.mark.parametrize("suffix", WORKBOOKS)
def test_half_a_workbook_is_refused(saved, suffix):
    content = saved("formats", suffix).read_bytes()
    with pytest.raises(DataError, match="not a readable workbook"):
        findings(content[: len(content) // 2])


@pytest.mark.parametrize("suffix", WORKBOOKS)
def test_another_unit_in_a_number_format_needs_a_word(saved, suffix):
    path = saved("label", suffix)
    with pytest.raises(DataError, match=r'format that shows V.*units = { "y" = "V" }'):
        findings(path, unit="mV")
    assert read(path, unit="mV", units={"y": "V"}) == ["Ni1: 1500"]
    assert read(path, unit="mV", units={"y": "mV"}) == read(path, unit="V") == ["Ni1: 1.5"]


@pytest.mark.parametrize("suffix", WORKBOOKS)
def test_a_limit_in_a_format_and_a_percentage_typed_twice_are_problems(saved, suffix):
    found = findings(saved("signs", suffix), unit="%")
    assert [problem.row for problem in found.problems] == [2, 3, 5]
    assert [entry.measurements[0][1].value for entry in found.entries] == [3, 104]


@pytest.mark.parametrize("suffix", WORKBOOKS)
def test_struck_cells_need_a_word(saved, suffix):
    path, both = saved("struck", suffix), {"y": {"goal": "max"}, "z": {"goal": "max"}}
    with pytest.raises(DataError, match=r"rows \(2-3\).*\[results\] struck"):
        findings(path, objectives=both)
    assert read(path, objectives=both, struck="skip") == ["Ni2: 4", "Ni1.5: 6 7"]
    assert read(path, objectives=both, struck="read")[:2] == ["Ni1: 2 3", "Ni2: 4 5"]


@pytest.mark.parametrize("suffix", [*WORKBOOKS, None])
def test_raised_and_struck_digits_never_join_a_number(saved, suffix):
    found = findings(saved("rich", suffix) if suffix else ORIGINALS["rich"])
    assert [entry.measurements[0][1].value for entry in found.entries] == [0.01, 310]
    assert "superscript" in str(found.problems[0])


def test_a_struck_well_of_a_grid_is_skipped_by_itself():
    content = workbook(_struck, Data=[[None, 1, 2, 3], ["A", None, 5, 6], ["B", 7, 8, 9]])
    with pytest.raises(DataError, match="struck"):
        findings(content)
    assert read(content, struck="skip") == ["A3: 6", "B1: 7", "B3: 9"]


def rewritten(content, old, new):
    """Change the XML of a workbook's first sheet, as another program would have written it."""
    changed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as before, zipfile.ZipFile(changed, "w") as after:
        for name in before.namelist():
            part = before.read(name)
            assert old in part or "sheet1" not in name
            after.writestr(name, part.replace(old, new) if "sheet1" in name else part)
    return changed.getvalue()


def test_a_formula_that_was_never_calculated_is_not_zero():
    content = workbook(Data=[["Ni", "Fe", "y"], [0.5, "=2-A2", 4]])
    assert "formula with no saved value" in problems(content)
    with_placeholder = rewritten(content, b"</f><v", b"</f><v>0</v><x")
    with_placeholder = rewritten(with_placeholder, b"<x></v>", b"")
    assert "formula with no saved value" in problems(with_placeholder)


def test_a_cell_that_holds_nan_is_missing():
    content = workbook(Data=[["Ni", "y"], [1, 777], [2, 5]])
    assert read(rewritten(content, b"777", b"NaN")) == ["Ni2: 5"]


@pytest.mark.parametrize(("cells", "cause"), [("C2:C3", "row above"), ("A2:B2", "on its left")])
def test_a_merged_result_or_amount_is_not_spread(cells, cause):
    rows = [["Ni", "Fe", "y"], [1, None, 4], [2, 0, None]]
    assert cause in problems(workbook(lambda book: book["Data"].merge_cells(cells), Data=rows))
