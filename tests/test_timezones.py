"""UTC is never used as local time, and a two-digit year is never guessed."""

import numpy as np
import pandas as pd
import pytest

from imitant import ImitantError, load_demonstrations
from imitant.buildings.fitted.from_log import read_history
from imitant.core.timezones import describe_timezone, require_local_time
from imitant.datasets.importers.timestamps import AmbiguousDatesError
from imitant.datasets.store import read_store, write_demonstrations
from imitant.training.inputs import gather_inputs

TIMES = pd.date_range("2024-03-09 20:00", periods=30, freq="h")
CHICAGO = TIMES.tz_localize("UTC").tz_convert("America/Chicago").tz_localize(None)


def format_log(times=TIMES, header="Time", title=""):
    rows = "".join(f"{time},{20 + index / 10},{16 + index % 3}\n" for index, time in enumerate(times))
    return f"{title}{header},Room,Setpoint\n{rows}"


@pytest.fixture
def load_log(tmp_path):
    def load_text(text, **settings):
        (tmp_path / "log.csv").write_text(text)
        return load_demonstrations(tmp_path / "log.csv", actions=["Setpoint"], **settings)

    return load_text


UTC_HEADERS = ("Time (UTC)", "time_utc", "TimeUTC", "utctime", "Date [GMT]", "Zulu", "Time (Z)", "Time GMT+00:00")
UTC_LOGS = {header: format_log(header=header) for header in UTC_HEADERS} | {
    "title": format_log(title="Plant A\nAll times in UTC\n"),
    "title with a key": format_log(title="Time zone:,Etc/UTC\n"),
    "unit row": format_log().replace("\n", "\nUTC,°C,°C\n", 1),
    "Z": format_log(TIMES.strftime("%Y-%m-%dT%H:%M:%SZ")),
    "zero offset": format_log(TIMES.tz_localize("UTC")),
    "suffix": format_log(TIMES.strftime("%Y-%m-%d %H:%M GMT")),
    "zone column": format_log(TIMES.strftime("%Y-%m-%d %H:%M,UTC"), "Time,Time zone"),
    **{
        form: format_log(TIMES.strftime(form))
        for form in (
            "%Y%m%dT%H%M%SZ",
            "%Y%m%dT%H%M+0000",
            "%F %T Etc/UTC",
            "%F %R (UTC)",
            "%FT%TZ[UTC]",
            "%F %T +0000 UTC",
        )
    },
    "Unix seconds": format_log(TIMES.as_unit("s").astype("int64")),
    "Unix milliseconds": format_log(TIMES.as_unit("ms").astype("int64")),
}


@pytest.mark.parametrize("form", UTC_LOGS)
def test_utc_is_converted_with_a_timezone_and_is_not_local_without(load_log, form):
    converted = load_log(UTC_LOGS[form], timezone="America/Chicago")
    np.testing.assert_array_equal(converted.timestamps, CHICAGO)
    assert describe_timezone(converted) == "The log's times were converted from UTC to America/Chicago."
    log = load_log(UTC_LOGS[form])
    np.testing.assert_array_equal(log.timestamps, TIMES)
    assert sum("times are in UTC" in note for note in log.notes) == 1
    with pytest.raises(ImitantError, match=r"demos\.timezone"):
        require_local_time(log)


@pytest.mark.parametrize(("header", "minutes"), [("Time (UTC+1)", 60), ("GMT-05:00", -300), ("t UTC +0530", 330)])
def test_a_fixed_offset_in_a_header_is_converted(load_log, header, minutes):
    text = format_log(TIMES + pd.Timedelta(minutes=minutes), header)
    np.testing.assert_array_equal(load_log(text, timezone="America/Chicago").timestamps, CHICAGO)
    with pytest.raises(ImitantError, match=r"in UTC[+-]0.*demos\.timezone"):
        require_local_time(load_log(text))


@pytest.mark.parametrize(
    "text",
    [
        format_log(),
        format_log(TIMES.tz_localize("Europe/Berlin")),
        format_log(header="Local time", title="The server runs on UTC\n"),
        format_log(title="Exported 2024-04-01 12:00 UTC\n"),
        format_log(title="Time zone: (UTC+01:00) Amsterdam\n"),
        format_log(title="Dutch outcomes\n"),
        format_log([f"{time - pd.Timedelta('1h')},{time}" for time in TIMES], "Time (UTC),Time"),
    ],
    ids=range(7),
)
def test_local_times_stay_as_written(load_log, text):
    for settings in ({}, {"timezone": "Europe/Berlin"}):
        log = load_log(text, **settings)
        np.testing.assert_array_equal(log.timestamps, TIMES)
        require_local_time(log)


def test_a_clock_input_a_fit_and_daily_episodes_refuse_utc(load_log):
    text = UTC_LOGS["Z"]
    for use_log in (
        lambda: gather_inputs(["demonstrations"], 0, demonstrations=load_log(text)),
        lambda: read_history(load_log(text)),
        lambda: load_log(text, episodes_by="day"),
    ):
        with pytest.raises(ImitantError, match=r"demos\.timezone"):
            use_log()
    assert not gather_inputs(["demonstrations"], 0, demonstrations=load_log(text, clock=False)).interface.clock
    assert gather_inputs(["demonstrations"], 0, demonstrations=load_log(text, timezone="UTC")).interface.clock


@pytest.mark.parametrize("header", ["Time", "Time (UTC)"])
def test_joined_points_keep_their_time_basis(tmp_path, header):
    for name in ("Room", "Setpoint"):
        pd.DataFrame({header: TIMES, "Value": np.arange(30) % 4}).to_csv(tmp_path / f"{name}.csv", index=False)
    assert load_demonstrations(tmp_path, actions=["Setpoint"]).time_basis.is_local == (header == "Time")
    log = load_demonstrations(tmp_path, actions=["Setpoint"], timezone="America/Chicago")
    assert log.timestamps[0] == (TIMES if header == "Time" else CHICAGO)[0]


def test_the_store_keeps_the_time_basis_and_converts_only_once(load_log, tmp_path):
    for name, settings in (("utc", {}), ("converted", {"timezone": "America/Chicago"})):
        log = load_log(UTC_LOGS["Z"], **settings)
        write_demonstrations(log, tmp_path / name)
        assert read_store(tmp_path / name).time_basis == log.time_basis
        assert load_demonstrations(tmp_path / name, missing="drop").time_basis == log.time_basis
        reloaded = load_demonstrations(tmp_path / name, timezone="America/Chicago", utc=True)
        np.testing.assert_array_equal(reloaded.timestamps, CHICAGO)


@pytest.mark.parametrize("form", ["%y-%m-%d", "%y/%m/%d", "%y-%b-%d", "%d.%m.%y", "%m/%d/%y", "%d-%b-%y"])
def test_a_two_digit_year_is_read_correctly_or_refused(load_log, form):
    rng = np.random.default_rng(0)
    for index in range(4):
        start = pd.Timestamp("2005") + pd.Timedelta(days=int(rng.integers(9000)))
        times = pd.date_range(start, periods=12 * int(rng.choice([1, 2, 9, 40])), freq="2h")
        runs_through_midnight = index % 2 and len(times) > 12
        times = times if index % 2 else times[(times.hour > 6) & (times.hour < 18)]
        try:
            log = load_log(format_log(times.strftime(f"{form} %H:%M")))
        except AmbiguousDatesError:
            assert not runs_through_midnight
        else:
            np.testing.assert_array_equal(log.timestamps, times)


def test_settings_settle_the_two_digit_year_of_a_single_day(load_log):
    text = format_log(["24-03-11 08:00", "24-03-11 09:00"])
    with pytest.raises(ImitantError, match=r"row 2.*two-digit year first or last.*demos\.year"):
        load_log(text)
    assert load_log(text, year=2024).timestamps[0] == np.datetime64("2024-03-11T08:00")
    assert load_log(text, day_first=True).timestamps[0] == np.datetime64("2011-03-24T08:00")
    with pytest.raises(ImitantError, match="not a date"):
        load_log(text, day_first=False)


def test_one_invalid_date_does_not_move_the_year(load_log):
    with pytest.raises(ImitantError, match=r"row 6.*30\.02\.23"):
        load_log(format_log([f"{day}.02.23 08:00" for day in (25, 26, 27, 28, 30)]))


def test_a_point_with_a_single_day_takes_the_year_of_the_other_files(tmp_path):
    pd.DataFrame({"Time": TIMES, "Value": np.arange(30)}).to_csv(tmp_path / "Room.csv", index=False)
    (tmp_path / "Setpoint.csv").write_text("Time,Value\n09-Mar-24 20:00,16\n09-Mar-24 22:00,21\n")
    assert load_demonstrations(tmp_path, actions=["Setpoint"]).actions[:4].ravel().tolist() == [16, 16, 21, 21]


@pytest.mark.parametrize("form", ["%y%m%d%H%M", "%y%m%d%H%M%S"])
def test_digits_with_a_two_digit_year_are_not_unix_time(load_log, form):
    with pytest.raises(ImitantError, match="two-digit year"):
        load_log(format_log(TIMES.strftime(form)))
