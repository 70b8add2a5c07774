"""The league's data, which conf/data/league defines, by kind.

A trajectory has 50 steps. They span about two periods or, where nothing oscillates, the way to rest.
"""

from typing import NamedTuple


class System(NamedTuple):
    kind: str
    twin: str | None = None  # the same system, clean and fully observed


_CLEAN = {
    "point": "sink spiral pendulum two_wells competition toggle_switch epidemic",
    "cyclic": "weak_van_der_pol van_der_pol hopf fitzhugh_nagumo selkov predator_prey repressilator",
    "chaotic": "lorenz rossler chua halvorsen thomas rucklidge shimizu_morioka sprott_m",
    "driven": "driven_spring hardening_spring driven_pendulum driven_van_der_pol tanks reactor",
}
_TWINS = ("pendulum", "van_der_pol", "selkov", "lorenz", "sprott_m", "hardening_spring")

SYSTEMS = {
    **{name: System(kind) for kind, names in _CLEAN.items() for name in names.split()},
    **{f"{twin}_noisy": System("noisy", twin) for twin in _TWINS},
    **{f"{twin}_x": System("partly observed", twin) for twin in _TWINS},
}


def system_named(option: str) -> str:
    """The name in `SYSTEMS` that an option such as league/rossler stands for, or else the empty text."""
    name = option.removeprefix("league/")
    return name if name != option and name in SYSTEMS else ""
