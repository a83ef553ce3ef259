import pytest

from geowhiten._inputs.dates import looks_like_date, to_day

FIFTH = 18_266  # of January 2020, in days since 1970


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("5 Jan 2020", FIFTH),
        ("05-Jan-2020", FIFTH),
        ("Jan 5, 2020", FIFTH),
        ("05JAN2020", FIFTH),
        ("2020-Jan-05", FIFTH),
        ("Sunday, January 5th, 2020", FIFTH),
        ("Sept. 5, 2020", FIFTH + 244),
        ("Jan 5, 2020, 6:00 PM", FIFTH + 0.75),
        ("Sun, 05 Jan 2020 06:00:00 GMT", FIFTH + 0.25),
    ],
)
def test_months_may_be_named(text, day):
    assert looks_like_date(text)
    assert to_day(text, day_first=None) == day


@pytest.mark.parametrize("text", ["Jan 2020", "May", "5 Mars 2020", "05-Jan-20", "Jan 52020"])
def test_what_names_no_one_day_is_no_date(text):
    assert not looks_like_date(text)
