import pytest
from hypothesis import given
from hypothesis import strategies as st

from geodesic_guidance.audio.times import clock, parse_ranges
from geodesic_guidance.guidance.errors import GeodesicError


@pytest.mark.parametrize(
    "text",
    [
        "62.5-63",
        "62.5:63",
        " 62,5 – 63 ",
        "62.5s to 63s",
        "62500-63000 ms",
        "1:02.5 - 1:03",
        "0:01:02.5-0:01:03",
        "\ufeff62.500000\t63.000000\tclick; 2-3, loud\r\n\\\t100.0\t900.0\r\n",
        "\n# from the tape log\n62.5 63\n\n",
    ],
)
def test_a_range_reads_the_same_however_it_is_typed(text):
    assert parse_ranges(text) == [(62.5, 63)]


def test_several_ranges():
    assert parse_ranges("1-2, 3-4; 5-6\n7-8") == [(1, 2), (3, 4), (5, 6), (7, 8)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1-2\n3-2.5", "Line 2.*end after it starts"),
        ("#N/A\t3.0\tclick", "not a time range"),
        ("soon", "not a time range"),
        ("2.5", "not a time range"),
        ("1,200-1,300", "decimals or thousands"),
    ],
)
def test_what_is_unclear_is_refused(text, message):
    with pytest.raises(GeodesicError, match=message):
        parse_ranges(text)


@given(st.integers(0, 7_000_000), st.integers(1, 9000))
def test_a_reports_times_can_be_pasted_back(start, length):
    span = start / 1000, (start + length) / 1000
    assert parse_ranges(" - ".join(map(clock, span))) == [pytest.approx(span)]
