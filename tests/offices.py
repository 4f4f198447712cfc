"""Variants of the small office for tests of occupancy."""

from tests.models import CHICAGO, saved, shipped

HOURLY_TWO_DAYS = {"weather": CHICAGO, "period": ["01-19", "01-20"], "control_minutes": 60, "reshuffle": False}
"""Task settings for a Thursday and a Friday."""


def write_guarded_office(directory):
    """Write the office with a night guard, who keeps the core zone at 5% of its peak head count or more."""
    model = shipped()
    schedule = model["Schedule:Compact"]["BLDG_OCC_SCH"]
    data = [{"field": 0.05} if item["field"] == 0 else item for item in schedule["data"]]
    model["Schedule:Compact"]["GUARDED"] = schedule | {"data": data}
    model["People"]["Core_ZN People"]["number_of_people_schedule_name"] = "GUARDED"
    return saved(model, directory)
