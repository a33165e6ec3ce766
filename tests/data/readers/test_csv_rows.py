import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_lstmcrf.data.readers.csv_rows import read_rows
from hf_lstmcrf.messages import InputError


@given(st.lists(st.lists(st.text('a ,;\t"\n', max_size=4), min_size=1, max_size=3).map(tuple)), st.sampled_from(",;\t"))
def test_rows_come_back_as_the_csv_module_wrote_them(rows, delimiter):
    csv.writer(file := io.StringIO(), delimiter=delimiter, lineterminator="\n").writerows(rows)
    file.seek(0)
    assert [row for _, row in read_rows("a", file, delimiter, multiline=True)] == rows


def test_rows_have_the_numbers_of_their_first_lines():
    lines = ['a,"two', 'lines"', "", '",O', "b,O"]
    assert list(read_rows("a", lines, ",")) == [(1, ("a", "two\nlines")), (3, ()), (4, ('"', "O")), (5, ("b", "O"))]


def test_an_unclosed_cell_names_its_line():
    with pytest.raises(InputError, match="a:2: a quoted cell is not closed"):
        list(read_rows("a", ["a,O", '"b,O', "c,O"], ","))
