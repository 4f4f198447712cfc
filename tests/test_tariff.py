"""Prices, demand charges and training weather, in cases worked out by hand."""

import numpy as np
import pandas as pd
import pytest

from imitant import ImitantError
from imitant.buildings.objective import peak_rises
from imitant.buildings.settings import BuildingSettings
from imitant.buildings.tariff import Tariff
from imitant.buildings.weather import Weather
from imitant.tasks import open_environment
from tests.models import CHICAGO, WHEEL


def prices(times, **tariff):
    index = pd.DatetimeIndex(times)
    clock = {"month": index.month, "day_of_month": index.day, "hour": index.hour, "minute": index.minute}
    clock = {name: values.to_numpy() for name, values in (clock | {"day_of_week": index.day_of_week}).items()}
    return Tariff.parse(tariff).electricity_prices(clock).tolist()


def test_the_default_tariff_has_its_peak_on_weekday_afternoons():
    friday = ["2024-05-31 13:50", "2024-05-31 14:00", "2024-05-31 18:50", "2024-05-31 19:00"]
    assert prices([*friday, "2024-06-01 15:00"]) == [0.1, 0.3, 0.3, 0.1, 0.1]
    assert Tariff().in_words().startswith("0.10 a kWh of electricity, 0.30 on weekdays from 14:00 to 19:00, and 0.04")


def test_periods_may_run_over_midnight_or_hold_in_some_months_and_the_later_one_wins():
    periods = [{"price": 0.05, "hours": [22.5, 6]}, {"price": 0.5, "days": "weekends", "months": [6]}]
    times = ["2024-05-31 22:15", "2024-05-31 22:30", "2024-05-26 05:00", "2024-06-01 05:00", "2024-06-03 12:00"]
    assert prices(times, electricity=0.2, periods=periods) == [0.2, 0.05, 0.05, 0.5, 0.2]


NOON_AND_AFTERNOON = ["2024-05-31 12:00", "2024-05-31 15:00"]


@pytest.mark.parametrize(
    ("tariff", "expected", "examples"),
    [
        ({}, [0.1, 0.3], "(imitant's example, not your tariff)"),
        ({"currency_scale": 150}, [15, 45], "6.00 for gas and other fuels (imitant's example, not your tariff)"),
        ({"electricity": 0.4}, [0.4, 0.4], "example price: gas, other fuels)"),
        ({"electricity": 0.1, "gas": 0.06, "other_fuels": 0.07}, [0.1, 0.1], "0.07 for other fuels"),
        ({"demand_charge": 10}, [0.1, 0.1], "example price: electricity, gas, other fuels)"),
        ({"gas": 0.06}, [0.1, 0.1], "example price: electricity, other fuels)"),
        ({"periods": []}, [0.1, 0.1], "example price: electricity, gas, other fuels)"),
        ({"periods": [{"price": 0.5, "hours": [11, 13]}]}, [0.5, 0.1], "outside the periods, gas, other fuels)"),
        ({"periods": [{"price": 0.05}, {"price": 0.2, "hours": [11, 13]}]}, [0.2, 0.05], "price: gas, other fuels)"),
    ],
)
def test_only_the_example_tariff_has_the_example_peak_even_after_a_dump(tariff, expected, examples):
    parsed = Tariff.parse(tariff)
    for values in (tariff, parsed.model_dump(mode="json"), parsed.model_dump(exclude_defaults=True)):
        assert prices(NOON_AND_AFTERNOON, **values) == expected
        assert Tariff.parse(values).in_words().endswith(examples)


def test_a_period_may_name_its_days():
    tariff = {"electricity": 0.2, "periods": [{"price": 0.1, "days": ["Saturday", "mon"]}]}
    assert prices(pd.date_range("2024-05-27", periods=7), **tariff) == [0.1, 0.2, 0.2, 0.2, 0.2, 0.1, 0.2]
    assert "0.10 on Mondays, Saturdays from 00:00 to 24:00" in Tariff.parse(tariff).in_words()


@pytest.mark.parametrize(
    ("tariff", "message"),
    [
        ({"electricity": 25}, "electricity = 25 is implausible.*currency_scale"),
        ({"electricity": 0.0002}, "implausible"),
        ({"electricity": 0.2, "currency_scale": 400}, "implausible"),
        ({"gas": 1.2}, "gas = 1.2 is implausible.*therm"),
        ({"electricity": 0.2, "periods": [{"price": 35}]}, "period's price = 35 is implausible"),
        ({"demand_charge": 1500}, "implausible for one kW"),
        ({"periods": [{"price": 0.07, "hours": [23, 6]}]}, "Set electricity"),
        ({"periods": [{"price": 0.2, "days": ["mondy"]}]}, "list of day names"),
        ({"electricity": 0.2, "price_unit": "ct/kWh"}, "only to a file"),
        ({"timezone": "Berlin"}, "zone's name"),
    ],
)
def test_an_implausible_or_incomplete_tariff_is_refused(tariff, message):
    with pytest.raises(ImitantError, match=message):
        Tariff.parse(tariff)


def test_the_currency_scale_applies_to_default_penalties_once():
    values = {"id": "Eplus-5zone-hot-discrete-v1", "objective": "cost", "change_price": 0.001}
    settings = BuildingSettings.parse(values | {"tariff": {"electricity": 30, "currency_scale": 100}})
    for parsed in (settings, BuildingSettings.parse(settings.model_dump())):
        assert (parsed.discomfort_price, parsed.change_price, parsed.tariff.gas) == pytest.approx((0.7, 0.001, 4))


def test_a_months_peak_is_charged_once_however_the_steps_are_split():
    peaks = {}
    assert peak_rises(np.array([3.0, 2, 5]), np.array([1, 1, 1]), peaks).tolist() == [3, 0, 2]
    assert peak_rises(np.array([4.0, 6, 1, -2]), np.array([1, 1, 2, 2]), peaks).tolist() == [0, 1, 1, 0]
    assert peaks == {1: 6, 2: 1}


@pytest.fixture(scope="module")
def chicago():
    return Weather.read(WHEEL / "weather" / CHICAGO)


def test_a_reshuffled_year_has_each_months_own_days_in_other_places_and_no_jumps_at_midnight(chicago):
    shuffled = chicago.reshuffled(0)
    own, new = (np.array([[row[6] for row in day] for day in year.days], float) for year in (chicago, shuffled))
    assert shuffled.dates == chicago.dates
    assert sorted(new[31:59, 6:].tolist()) == sorted(own[31:59, 6:].tolist())
    assert not (new[:, 6:] == own[:, 6:]).all(axis=1).any()
    assert np.abs(new[1:, 0] - new[:-1, -1]).max() < np.abs(np.diff(own.ravel())).max()


def test_a_file_that_is_not_whole_weather_is_refused(tmp_path):
    lines = (WHEEL / "weather" / CHICAGO).read_text().splitlines()
    for kept, message in ((lines[8:], "is not an .epw weather file"), (lines[:-5], "incomplete on the day")):
        (tmp_path / "site.epw").write_text("\n".join(kept))
        with pytest.raises(ImitantError, match=message):
            Weather.read(tmp_path / "site.epw")


HOURS = pd.date_range("2023", "2024", freq="h", inclusive="left")
HOURLY = pd.Series(HOURS.month / 100 + HOURS.hour / 1000, HOURS)
LOCAL = pd.date_range("2023", "2024", freq="h", inclusive="left", tz="Europe/Berlin")
PRICE_FILES = {
    "bare": HOURLY.to_csv(header=False, index=False),
    "numbered": HOURLY.reset_index(drop=True).to_csv(header=["price"], index_label="hour"),
    "dated": HOURLY.to_csv(header=["price"], index_label="time"),
    "newest first": HOURLY[::-1].to_csv(header=["price"], index_label="time"),
    "hour ending": HOURLY.shift(1, freq="h").to_csv(header=["cents per kWh"], float_format=lambda x: f"{100 * x:.1f}"),
    "german": "Day-ahead\n\n"
    + (1000 * HOURLY).to_csv(
        header=["Preis (EUR/MWh)"], index_label="Zeit", sep=";", decimal=",", date_format="%d.%m.%Y %H:%M"
    ),
    "daylight saving": pd.Series(LOCAL.month / 100 + LOCAL.hour / 1000, LOCAL).to_csv(
        header=["price"], index_label="time"
    ),
}


@pytest.mark.parametrize("form", PRICE_FILES)
def test_a_file_of_hourly_prices_gives_the_same_however_it_was_saved(tmp_path, form):
    (tmp_path / "prices.csv").write_text(PRICE_FILES[form])
    times = ["2024-01-01 00:00", "2024-02-29 05:30", "2024-03-26 03:00", "2024-07-04 14:50", "2024-12-31 23:45"]
    tariff = {"prices": tmp_path / "prices.csv", "price_unit": None if form in ("hour ending", "german") else "$/kWh"}
    assert prices(times, **tariff) == pytest.approx([0.01, 0.025, 0.033, 0.084, 0.143])
    assert np.isfinite(prices(HOURS, **tariff)).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("price\n0.1\n0.2\n", "2 prices and no dates"),
        ("time,north,south\n2023-01-17 00:00,0.1,0.2\n", "not clear which holds the prices"),
        ("time,price\n2023-01-17 00:00,0.1\n2023-01-17 01:00,\n", "row 3.*has no price"),
        ("time,price\n2023-01-17 00:00,0.1 a unit\n2023-01-17 01:00,0.2 a unit\n", "plain number"),
        ("time,price\n2023-01-17 00:00Z,0.1\n2023-01-17 01:00Z,0.1\n", "in UTC"),
        ("time,price\n2023-01-17 08:00,0.1\n2023-01-17 08:00,0.2\n", "several prices for 2023-01-17 08:00"),
        ("time,price\n2023-01-17 00:00,0.1\n2023-01-17 01:00,0.2\n", "no price for 01-17 02:00"),
    ],
)
def test_a_file_of_prices_that_leaves_doubt_is_refused(tmp_path, text, message):
    (tmp_path / "prices.csv").write_text(text)
    settings = {"id": "Eplus-5zone-hot-discrete-v1", "period": ["01-17", "01-17"]}
    with pytest.raises(ImitantError, match=message):
        open_environment(settings | {"tariff": {"prices": tmp_path / "prices.csv", "price_unit": "$/kWh"}})
