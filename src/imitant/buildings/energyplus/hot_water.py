"""Separates space heating from domestic hot water (DHW) where EnergyPlus's end-use meters do not.

EnergyPlus meters a water heater under WaterSystems and a boiler under Heating, whatever their loops serve. The
model's plant topology says what each really serves, and custom meters read the energy that must be reassigned.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from imitant.buildings.energyplus.idf import Model, named

type Component = tuple[str, str]
"""An object's type and name, in upper case."""
type Variable = tuple[str, str]
"""An output variable's name and key."""

_TANKS = ("WaterHeater:Mixed", "WaterHeater:Stratified")
_HEAT_PUMPS = ("WaterHeater:HeatPump:PumpedCondenser", "WaterHeater:HeatPump:WrappedCondenser")
_SPACE_LOADS = (
    *("COIL:HEATING:", "COIL:USERDEFINED", "ZONEHVAC:", "AIRTERMINAL:"),
    *("AIRCONDITIONER:", "HEATPUMP:", "CHILLER:ABSORPTION"),
)
"""Prefixes of the types that condition zones with the heat of a loop on whose demand side they are."""
_DEMAND_SIDE_SUPPLIERS = ("SOLARCOLLECTOR:", "GENERATOR:", "CHILLER:ELECTRIC", "CHILLER:ENGINE", "CHILLER:COMBUSTION")
_PASSIVE_TYPES = ("PIPE:", "PUMP:", "HEADEREDPUMPS:", "TEMPERINGVALVE")
_DRAWN_HEAT = {
    "WATERUSE:CONNECTIONS": "Water Use Connections Plant Hot Water Energy",
    "HEATEXCHANGER:FLUIDTOFLUID": "Fluid Heat Exchanger Heat Transfer Energy",
    **dict.fromkeys(map(str.upper, _TANKS), "Water Heater Source Side Heat Transfer Energy"),
}
"""The variable for the heat that a component takes from a loop."""
_USE_SIDE_HEAT = "Water Heater Use Side Heat Transfer Energy"
"""Negative when hot water is drawn."""
_DEFAULT_COP = 3.2


@dataclass(frozen=True)
class FuelAllocation:
    """The corrections to one fuel's HVAC end-use meters."""

    excluded: list[Variable] = field(default_factory=list)
    """Fuel that those meters contain, of sources that make DHW."""
    shared: list[Variable] = field(default_factory=list)
    """Fuel of the sources that heat zones, and that those meters lack or `excluded` removes."""
    domestic: dict[Variable, float] = field(default_factory=dict)
    """The DHW heat that those sources deliver, each with the fuel that a unit of it takes."""

    @property
    def variables(self) -> list[Variable]:
        return [*self.excluded, *self.shared, *self.domestic]


@dataclass(frozen=True)
class _Source:
    component: Component
    fuel: str
    efficiency: float | None
    """Nominal. None for a tank without a heater."""
    water_system_inputs: list[tuple[str, Variable]]
    """The fuel and variable of each input that is metered under WaterSystems."""
    heating_inputs: list[tuple[str, Variable]]
    """Those that are metered under Heating."""


def allocate_hot_water(model: Model) -> dict[str, FuelAllocation]:
    """Returns the corrections by EnergyPlus's name of the fuel. Most models need none."""
    plant, allocations = _Plant(model), dict[str, FuelAllocation]()
    assigned: set[Variable] = set()
    # A DHW load is assigned to the nearest source upstream, which is the one with the fewest components downstream.
    sources = sorted(_find_sources(model), key=lambda source: len(plant.find_downstream(source.component)))
    for source in sources:
        loads = plant.find_domestic_loads(source.component)
        for fuel, variable in source.heating_inputs if loads else ():
            allocations.setdefault(fuel, FuelAllocation()).excluded.append(variable)
        if not plant.heats_zones(source.component):
            continue
        for fuel, variable in source.water_system_inputs + (source.heating_inputs if loads else []):
            allocations.setdefault(fuel, FuelAllocation()).shared.append(variable)
        # With solar or recovered heat, or a second fuel, subtracting all DHW from this fuel would hide space heat.
        peers = {other.component for other in sources if other.efficiency and other.fuel == source.fuel}
        if not source.efficiency or plant.find_other_suppliers(source.component) - peers:
            continue
        for variable in loads:
            if variable not in assigned:
                assigned.add(variable)
                sign = -1 if variable[0] == _USE_SIDE_HEAT else 1
                allocations[source.fuel].domestic[variable] = sign / source.efficiency
    return allocations


class _Plant:
    """The directed graph from each component on a loop's supply side to those on its demand side."""

    def __init__(self, model: Model) -> None:
        self.tanks = {(kind.upper(), name): tank for kind in _TANKS for name, tank in named(model, kind).items()}
        tank_of = {
            (kind.upper(), name): _get_tank(heat_pump)
            for kind in _HEAT_PUMPS
            for name, heat_pump in named(model, kind).items()
        }
        branches, branch_lists = named(model, "Branch"), named(model, "BranchList")

        def list_components(branch_list: str) -> list[Component]:
            components = [
                (item.get("component_object_type", "").upper(), item.get("component_name", "").upper())
                for member in branch_lists.get(branch_list.upper(), {}).get("branches", ())
                for item in branches.get(member.get("branch_name", "").upper(), {}).get("components", ())
            ]
            return [tank_of.get(component, component) for component in components]

        self.consumers: dict[Component, list[Component]] = {}
        for kind, supply, demand in (
            ("PlantLoop", "plant", "demand"),
            ("CondenserLoop", "condenser", "condenser_demand"),
        ):
            for loop in model.get(kind, {}).values():
                consumers = list_components(loop[f"{demand}_side_branch_list_name"])
                for supplier in list_components(loop[f"{supply}_side_branch_list_name"]):
                    self.consumers.setdefault(supplier, []).extend(consumers)

    def find_downstream(self, source: Component) -> set[Component]:
        """Returns `source` and every component that its heat reaches through loops, tanks and heat exchangers."""
        visited, pending = {source}, [source]
        while pending:
            consumers = set(self.consumers.get(pending.pop(), ())) - visited
            visited |= consumers
            pending += [consumer for consumer in consumers if consumer[0] in _DRAWN_HEAT]
        return visited

    def heats_zones(self, source: Component) -> bool:
        return any(kind.startswith(_SPACE_LOADS) for kind, _ in self.find_downstream(source))

    def find_domestic_loads(self, source: Component) -> list[Variable]:
        """Returns the variables whose sum is the heat that leaves `source`'s network for DHW alone."""
        mixed = self._find_distributors(source)
        consumers = {consumer for component in mixed for consumer in self.consumers.get(component, ())} - mixed
        loads = [(_DRAWN_HEAT[kind], name) for kind, name in consumers if self._makes_hot_water((kind, name))]
        return sorted(loads + [(_USE_SIDE_HEAT, component[1]) for component in mixed if self._has_own_draw(component)])

    def find_other_suppliers(self, source: Component) -> set[Component]:
        """Returns the components besides `source` that add heat to the loops and tanks through which it heats zones."""
        distributors = self._find_distributors(source)
        consumers = {consumer for component in distributors for consumer in self.consumers.get(component, ())}
        suppliers = {other for other, served in self.consumers.items() if not (consumers | {source}).isdisjoint(served)}
        suppliers |= {consumer for consumer in consumers if consumer[0].startswith(_DEMAND_SIDE_SUPPLIERS)}
        return {other for other in suppliers - distributors if not other[0].startswith(_PASSIVE_TYPES)}

    def _find_distributors(self, source: Component) -> set[Component]:
        """Returns `source`, and the tanks and heat exchangers through which it heats zones."""
        downstream = self.find_downstream(source)
        return {source, *(other for other in downstream if other[0] in _DRAWN_HEAT and self.heats_zones(other))}

    def _makes_hot_water(self, component: Component) -> bool:
        return component[0] in _DRAWN_HEAT and any(
            other[0] == "WATERUSE:CONNECTIONS" or self._has_own_draw(other) for other in self.find_downstream(component)
        )

    def _has_own_draw(self, component: Component) -> bool:
        """Whether it is a tank whose use side is a scheduled draw, and not a loop."""
        tank = self.tanks.get(component, {})
        return bool(tank.get("peak_use_flow_rate")) and not tank.get("use_side_inlet_node_name")


def _get_tank(heat_pump: dict[str, Any]) -> Component:
    default = "WaterHeater:Stratified" if "condenser_top_location" in heat_pump else "WaterHeater:Mixed"
    return (heat_pump.get("tank_object_type") or default).upper(), heat_pump["tank_name"].upper()


def _find_sources(model: Model) -> Iterator[_Source]:
    heat_pumps = {_get_tank(item): (name, item) for kind in _HEAT_PUMPS for name, item in named(model, kind).items()}
    for kind in _TANKS:
        for name, tank in named(model, kind).items():
            source = _describe_tank((kind.upper(), name), tank)
            if source.component in heat_pumps:
                source = _add_heat_pump(source, model, *heat_pumps[source.component])
            yield source
    for name, boiler in named(model, "Boiler:HotWater").items():
        fuel = boiler["fuel_type"]
        inputs = [(fuel, (f"Boiler {fuel} Energy", name))]
        yield _Source(("BOILER:HOTWATER", name), fuel, boiler["nominal_thermal_efficiency"], [], inputs)
    for name in named(model, "DistrictHeating:Water"):
        inputs = [("DistrictHeatingWater", ("District Heating Water Energy", name))]
        yield _Source(("DISTRICTHEATING:WATER", name), "DistrictHeatingWater", 1.0, [], inputs)


def _describe_tank(component: Component, tank: dict[str, Any]) -> _Source:
    fuel, name = tank["heater_fuel_type"], component[1]
    inputs = [(fuel, (f"Water Heater {fuel} Energy", name))]
    for cycle in ("Off", "On"):
        if tank.get(f"{cycle.lower()}_cycle_parasitic_fuel_consumption_rate"):
            parasitic = tank.get(f"{cycle.lower()}_cycle_parasitic_fuel_type") or fuel
            inputs.append((parasitic, (f"Water Heater {cycle} Cycle Parasitic {parasitic} Energy", name)))
    has_heater = any(tank.get(f"heater_{heater}_capacity") for heater in ("maximum", "1", "2"))
    return _Source(component, fuel, tank["heater_thermal_efficiency"] if has_heater else None, inputs, [])


def _add_heat_pump(tank: _Source, model: Model, name: str, heat_pump: dict[str, Any]) -> _Source:
    coil_name = heat_pump["dx_coil_name"].upper()
    inputs = tank.water_system_inputs + [
        ("Electricity", (f"Water Heater {cycle} Cycle Ancillary Electricity Energy", name)) for cycle in ("Off", "On")
    ]
    crankcase = "Electricity", ("Cooling Coil Crankcase Heater Electricity Energy", coil_name)
    for coil_type in ("Pumped", "Wrapped"):
        if (coil := named(model, f"Coil:WaterHeating:AirToWaterHeatPump:{coil_type}").get(coil_name)) is not None:
            inputs += [("Electricity", ("Cooling Coil Water Heating Electricity Energy", coil_name)), crankcase]
            return _Source(tank.component, "Electricity", coil.get("rated_cop") or _DEFAULT_COP, inputs, [])
    coil = named(model, "Coil:WaterHeating:AirToWaterHeatPump:VariableSpeed").get(coil_name)
    if coil is None:
        return _Source(tank.component, "Electricity", _DEFAULT_COP, inputs, [])
    cop = coil.get(f"rated_water_heating_cop_at_speed_{coil.get('nominal_speed_level', 1)}") or _DEFAULT_COP
    compressor = "Electricity", ("Cooling Coil Electricity Energy", coil_name)
    return _Source(tank.component, "Electricity", cop, inputs, [compressor, crankcase])
