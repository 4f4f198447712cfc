"""The units, time zones and calendars of price files."""

import numpy as np
import pandas as pd
import pytest

from imitant import ImitantError
from imitant.buildings.price_units import parse_price_units
from imitant.buildings.tariff import Tariff
from tests.test_tariff import prices

THREE_DAYS = pd.date_range("2023-03-13", periods=72, freq="h")
HEADER = "Time,Price (EUR/kWh)"


@pytest.fixture
def get_prices(tmp_path):
    def get_from_text(text, times=("2023-03-14 12:00",), **tariff):
        (tmp_path / "prices.csv").write_text(text)
        return prices(times, prices=tmp_path / "prices.csv", **tariff)

    return get_from_text


def format_file(header, values, times=THREE_DAYS):
    values = [values] * len(times) if np.isscalar(values) else values
    return header + "\n" + "".join(f"{time},{value}\n" for time, value in zip(times, values, strict=True))


def list_hours(start, stop, timezone=None):
    return pd.date_range(start, stop, freq="h", inclusive="left", tz=timezone)


UNITS = {
    1: ["EUR/kWh", "$ per kWh", "price_per_kwh", "C$/kWh", "Kč/kWh", "円/kWh", "Price per kWh (£)", "CT zone $/kWh"],
    100: [
        *("price_ct_kwh", "cents_per_kwh", "Eurocent/kWh", "Prix (c€/kWh)", "Preis [Rp./kWh]", "öre/kWh", "øre/kWh"),
        *("p/kWh", "GBp/kWh", "¢/kWh", "ct €/kWh", "€ct/kWh", "snt/kWh", "Price per kWh in cents", "Price/kWh (p)"),
        *("Cent pro Kilowattstunde", "US c/kWh", "priceCtKwh", "c EUR/kWh"),
    ],
    1000: ["EUR/MWh", "SpotPriceEurMWh", "R$/MWh", "lmp_usd_mwh", "€ per megawatt-hour", "Price (/MWh)"],
    None: ["Price", "ct", "kWh", "Consumption (kWh)", "mills/kWh", "EUR/100 kWh", "EUR/kW", "EUR/Wh", "kEUR/MWh"],
}


def test_units_are_parsed_and_unknown_ones_are_not_guessed():
    actual = {text: [unit.divisor for unit in parse_price_units(text)] for texts in UNITS.values() for text in texts}
    assert actual == {text: [divisor] if divisor else [] for divisor, texts in UNITS.items() for text in texts}


@pytest.mark.parametrize(
    ("header", "cell", "tariff"),
    [
        ("Time,Prix (c€/kWh)", 25, {}),
        ("Day-ahead prices in EUR/MWh\nTime,Price", 250, {}),
        ("All prices in cents\nTime,Price per kWh", 25, {}),
        ("Prices per MWh\nTime,Price (EUR)", 250, {}),
        ("Converted from EUR/MWh\nTime,ct/kWh", 25, {}),
        ("Time,Price\n,ct/kWh", 25, {}),
        ("Time,Price,Unit", "250,EUR/MWh", {}),
        ("Time,Price,Unit,Currency", "250,MWh,EUR", {}),
        ("Time,Price", "25 ct/kWh", {}),
        ("Time,Price per kWh", "$0.25", {}),
        ("Time,Preis pro kWh", '"0,25 €"', {}),
        ("Time,Energy (kWh),Preis (ct/kWh)", "0.5,25", {}),
        ("Time,Price", 25, {"price_unit": "p/kWh"}),
        ("Time,Price per kWh", 25, {"price_unit": "ct/kWh"}),
        ("Time,North (EUR/MWh),South (EUR/MWh)", "100,250", {"price_column": "South"}),
    ],
)
def test_the_unit_is_read_wherever_it_is_stated(get_prices, header, cell, tariff):
    assert get_prices(format_file(header, cell), **tariff) == [0.25]


@pytest.mark.parametrize(
    ("header", "cell", "tariff", "message"),
    [
        ("Time,Price", 0.25, {}, "Set tariff.price_unit"),
        ("EUR/MWh or ct/kWh\nTime,Price", 25, {}, "Set tariff.price_unit"),
        ("Time,ct/kWh", 25, {"price_unit": "EUR/MWh"}, "Remove the setting"),
        ("Time,Price (ct)", 0.25, {"price_unit": "EUR/kWh"}, "Remove the setting"),
        ("Time,Price,Unit", ["250,EUR/MWh", "25,ct/kWh"] * 36, {}, "several units"),
        ("Time,EUR/kWh", 25, {}, "implausible.*currency_scale"),
        ("Time,EUR/MWh", 0.25, {}, "implausible"),
        ("Time,EUR/kWh", [0.25] * 71 + [-99], {}, "implausible"),
        ("Datetime (UTC),EUR/kWh", 0.25, {}, "in UTC. Set tariff.timezone"),
    ],
)
def test_a_doubtful_unit_price_or_zone_is_refused(get_prices, header, cell, tariff, message):
    with pytest.raises(ImitantError, match=message):
        get_prices(format_file(header, cell), **tariff)


def test_large_numbers_need_the_currency_scale(get_prices):
    assert get_prices(format_file("Time,JPY/kWh", 25), currency_scale=150) == [25]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Chicago"])
def test_a_utc_year_is_converted_through_both_clock_changes(get_prices, tmp_path, zone):
    utc = list_hours("2023", "2024", "UTC")
    text = format_file("Time (UTC),ct/kWh", 10 + utc.tz_convert(zone).hour, utc.tz_localize(None))
    times = list_hours("2023", "2024")
    errors = np.array(get_prices(text, times, timezone=zone)) - (10 + times.hour) / 100
    skipped_hour = "2023-03-26 02:00" if zone == "Europe/Berlin" else "2023-03-12 02:00"
    assert times[~(np.abs(errors) < 1e-9)].tolist() == [pd.Timestamp(skipped_hour)]
    assert np.isfinite(errors).all()
    description = Tariff(prices=tmp_path / "prices.csv", timezone=zone).in_words()
    assert "read in hundredths of the currency per kWh; 0.1 to 0.33 a kWh" in description
    assert f"converted to {zone}" in description


def test_another_year_keeps_its_weekdays_months_and_hours(get_prices):
    def encode_times(times):
        return np.asarray(times.day_of_week / 10 + times.month / 1000 + times.hour / 1e5)

    for file_year, building_year in [
        (2024, 2023),
        (2025, 2020),
        *np.random.default_rng(0).integers(2001, 2030, (2, 2)),
    ]:
        source, target = (list_hours(str(year), str(year + 1)) for year in (file_year, building_year))
        actual = get_prices(format_file(HEADER, encode_times(source).round(6), source), target)
        np.testing.assert_allclose(actual, encode_times(target))


def test_several_years_give_the_buildings_own_year_or_else_the_latest(get_prices):
    times = list_hours("2022-06-01", "2022-07-01").union(list_hours("2023-06-01", "2023-07-01"))
    text = format_file(HEADER, (times.year - 2020) / 10, times)
    for year, expected in ((2022, 0.2), (2023, 0.3), (2018, 0.3)):
        assert set(get_prices(text, list_hours(f"{year}-06-01", f"{year}-07-01"))) == {expected}


def test_a_missing_day_or_hour_is_not_filled_from_another_week(get_prices):
    times = list_hours("2023-05-01", "2023-06-01")
    is_missing = (times.day == 10) | (times == "2023-05-17 08:00")
    actual = get_prices(format_file(HEADER, 0.2, times[~is_missing]), times)
    np.testing.assert_array_equal(np.isnan(actual), is_missing)


def test_quarter_hours_are_averaged_over_a_step_and_may_follow_hourly_rows(get_prices):
    times = THREE_DAYS[:24].union(pd.date_range("2023-03-14", periods=192, freq="15min"))
    text = format_file("Time,ct/kWh", 10 + times.minute, times)
    assert get_prices(text, THREE_DAYS) == [0.1] * 24 + [0.325] * 48
    assert get_prices(text, ["2023-03-13 05:45", "2023-03-14 05:45"]) == [0.1, 0.55]


ENDS = THREE_DAYS + pd.Timedelta("1h")


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("MTU (CET/CEST)", THREE_DAYS.strftime("%d.%m.%Y %H:%M - ") + ENDS.strftime("%d.%m.%Y %H:%M")),
        ("Date,Time", THREE_DAYS.strftime("%Y-%m-%d,%H:%M-") + ENDS.strftime("%H:%M")),
        ("Interval end,Interval start", ENDS.astype(str) + "," + THREE_DAYS.astype(str)),
        ("Interval end", ENDS),
        ("Date,Hour", THREE_DAYS.strftime("%Y-%m-%d,%-H")),
        ("Date,Hour Ending", [f"{time:%m/%d/%Y},{time.hour + 1}" for time in THREE_DAYS]),
        ("Date,Hour Ending", [f"{time:%m/%d/%Y},{time.hour + 1:02}:00" for time in THREE_DAYS]),
        ("Time", THREE_DAYS.strftime("%Y-%m-%dT%H:%M-05:00")),
    ],
    ids=range(8),
)
def test_market_exports_give_each_hour_its_own_price(get_prices, header, times):
    actual = get_prices(format_file(f"{header},EUR/MWh", range(100, 172), times), THREE_DAYS)
    assert actual == pytest.approx(np.arange(100, 172) / 1000)


def test_the_repeated_autumn_hour_is_averaged_and_an_empty_spring_hour_is_skipped(get_prices):
    autumn = list_hours("2023-10-29", "2023-10-30", "Europe/Berlin")
    for times in (autumn, autumn.tz_localize(None)):
        assert get_prices(format_file("Time,ct/kWh", range(10, 35), times), ["2023-10-29 02:00"]) == [0.125]
    text = format_file("Time,ct/kWh", [10, 11, "", *range(13, 34)], list_hours("2023-03-26", "2023-03-27"))
    assert get_prices(text, ["2023-03-26 02:00", "2023-03-26 03:00"]) == [0.11, 0.13]


def test_undated_prices_with_a_weekly_pattern_need_their_year_on_another_calendar(get_prices):
    source, target = list_hours("2025", "2026"), list_hours("2023", "2024")
    text = "EUR/kWh\n" + "".join(np.where(source.day_of_week < 5, "0.3\n", "0.1\n"))
    with pytest.raises(ImitantError, match=r"Set tariff\.price_year"):
        get_prices(text, target)
    assert get_prices(text, target, price_year=2025) == np.where(target.day_of_week < 5, 0.3, 0.1).tolist()
    assert get_prices(text, source) == np.where(source.day_of_week < 5, 0.3, 0.1).tolist()
