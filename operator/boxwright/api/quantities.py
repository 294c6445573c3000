"""Sizes in resources, and the rules with which the API server refuses a wrong spelling.

Before Kubernetes 1.34, a CEL rule is costed as if an integer-or-string could be 3 MB long, whatever its
`maxLength`. A CRD can then afford only a few `Cores` and `Bytes`, and none inside a map or a list.
Those take `RepeatedCores` and `RepeatedBytes`, which accept the same values by a `pattern`.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Self

from pydantic import AfterValidator, Field, JsonValue, WithJsonSchema

from boxwright.api.resource import rule, rules
from boxwright_backends.contract import Abilities, Way
from boxwright_backends.settings import Model
from boxwright_backends.sizes import (
    MI,
    Amount,
    Part,
    Size,
    format_amount,
    parse_amount,
    parse_exact,
    round_up,
)

MOST_CORES = 8192
MOST_TI = 1024
LONGEST_AMOUNT = 24
MOST_DISKS = 32
LONGEST_DISK_NAME = 64

_NUMBER = "[0-9]+([.][0-9]+)?"
_BYTES = f"^{_NUMBER} ?[MmGgTt][Ii][Bb]?$"
_AMBIGUOUS = f"^{_NUMBER} ?[MmGgTt][Bb]?$"
_CORES = "^([0-9]+([.][0-9]{1,3})?|[0-9]+m)$"
_DIGITS = "self.find('^[0-9.]+')"
_ZERO = "self.matches('^[0.]+([^0-9.]|$)')"
_BYTES_ADVICE = "write a number with Mi, Gi or Ti, such as 512Mi or 8Gi"
_BYTES_SPELLING = (
    "type(self) == int && self > 0 ? 'a size needs a unit: write %dGi or %dMi'.format([self, self]) : "
    f"type(self) == int || self.matches('^-') || {_ZERO} ? 'a size must be above zero: {_BYTES_ADVICE}' : "
    f"self.matches('^{_NUMBER}$') ? 'a size needs a unit: write %sGi or %sMi'.format([self, self]) : "
    f"self.matches('{_AMBIGUOUS}') ? '%s means one thing to Kubernetes and another to Docker and "
    f"Proxmox: write %s%si'.format([self, {_DIGITS}, self.find('[A-Za-z]').upperAscii()]) : "
    f"'%s is not a size: {_BYTES_ADVICE}'.format([self])"
)
_CORES_ADVICE = (
    f'cores must be above zero and at most {MOST_CORES}: write 4, "1.5" or 1500m, or unlimited to clear a cap'
)


def _amount(*each: dict[str, JsonValue], **keywords: str) -> WithJsonSchema:
    limits = {"maxLength": LONGEST_AMOUNT, **keywords, **rules(*each)} if each else {}
    return WithJsonSchema({"x-kubernetes-int-or-string": True, **limits})


def _bytes_rules(*, is_reserve: bool) -> list[dict[str, JsonValue]]:
    shape = f"(type(self) == string && self.matches('{_BYTES}'))"
    other = "(type(self) == int ? self == 0 : self == '0')" if is_reserve else "self == 'unlimited'"
    in_mi = f"double({_DIGITS}) * (self.matches('[Tt]') ? 1048576.0 : self.matches('[Gg]') ? 1024.0 : 1.0)"
    # A regular expression is costed by its length, and the first rule has judged the shape.
    has_no_unit = "type(self) == int || !self.matches('^[0-9]+[.]?[0-9]* ?.[Ii]')"
    found = [
        rule(f"{shape} || {other}", _BYTES_ADVICE, expression=_BYTES_SPELLING),
        rule(f"{has_no_unit} || {in_mi} <= {MOST_TI * 2**20}.0", f"a size can be at most {MOST_TI}Ti"),
    ]
    if not is_reserve:
        above_zero = f"a size must be above zero: {_BYTES_ADVICE}, or unlimited to clear a cap"
        found.append(rule("type(self) == int || !self.matches('^[0.]+ ?.[Ii]')", above_zero))
    return found


_CORES_RULE = rule(
    f"type(self) == int ? self > 0 && self <= {MOST_CORES} : self == 'unlimited' || "
    f"(self.matches('{_CORES}') && !{_ZERO} && "
    f"double({_DIGITS}) <= (self.endsWith('m') ? {MOST_CORES}000.0 : {MOST_CORES}.0))",
    _CORES_ADVICE,
)


def _below(limit: int) -> str:
    """A regular expression for the whole numbers from 1 to just under the limit."""
    digits = str(limit)
    choices = [f"[1-9][0-9]{{0,{len(digits) - 2}}}"]
    for place, digit in enumerate(map(int, digits)):
        if digit > (least := 0 if place else 1):
            choices.append(f"{digits[:place]}[{least}-{digit - 1}][0-9]{{{len(digits) - place - 1}}}")
    return f"({'|'.join(choices)})"


def _up_to(limit: int) -> str:
    """A regular expression for the decimal numbers above zero, up to the limit."""
    return f"0*({_below(limit)}([.][0-9]+)?|{limit}([.]0+)?|0[.]0*[1-9][0-9]*)"


def _pattern(advice: str, *choices: str) -> str:
    """A pattern for these choices. It begins with the advice, matched zero times, as a refusal quotes it."""
    return f"({advice}){{0}}^(unlimited|{'|'.join(choices)})$"


_REPEATED_CORES = _amount(
    rule(f"type(self) in [string] || (self > 0 && self <= {MOST_CORES})", _CORES_ADVICE),
    pattern=_pattern(
        _CORES_ADVICE,
        f"0*({_below(MOST_CORES)}([.][0-9]{{1,3}})?|{MOST_CORES}([.]0{{1,3}})?)",
        "0+[.]([1-9][0-9]{0,2}|0[1-9][0-9]?|00[1-9])",
        f"0*({_below(MOST_CORES * 1000)}|{MOST_CORES * 1000})m",
    ),
)
_REPEATED_BYTES = _amount(
    # Only there to name the spelling. Unlike `matches`, `in` and `endsWith` are not costed by length.
    rule(
        "type(self) in [string] && (self == 'unlimited' || "
        + " || ".join(f"self.endsWith('{i}{b}')" for i in "iI" for b in ("", "B", "b"))
        + ")",
        _BYTES_ADVICE,
        expression=_BYTES_SPELLING,
    ),
    pattern=_pattern(
        f"a size must be above zero and at most {MOST_TI}Ti: {_BYTES_ADVICE}",
        *(
            f"{_up_to(MOST_TI * in_ti)} ?[{unit}][Ii][Bb]?"
            for unit, in_ti in (("Mm", 2**20), ("Gg", 2**10), ("Tt", 1))
        ),
    ),
)

Cores = Annotated[int | str, _amount(_CORES_RULE)]
Bytes = Annotated[int | str, _amount(*_bytes_rules(is_reserve=False))]
ReserveBytes = Annotated[int | str, _amount(*_bytes_rules(is_reserve=True))]
RepeatedCores = Annotated[int | str, _REPEATED_CORES]
RepeatedBytes = Annotated[int | str, _REPEATED_BYTES]
Shown = Annotated[int | str, _amount()]
PartName = Annotated[Part, WithJsonSchema({"type": "string", "maxLength": 320})]
"""Any part, a named disk included. A field of type `Part` takes only the three that released clients know."""

_DISK_NAMES = rules(
    rule(
        f"self.all(name, size(name) > 0 && size(name) <= {LONGEST_DISK_NAME})",
        f"a disk's name has 1 to {LONGEST_DISK_NAME} characters, such as mp0, scsi1 or vdb",
    )
)
DiskSizes = Annotated[dict[str, RepeatedBytes], Field(max_length=MOST_DISKS, json_schema_extra=_DISK_NAMES)]


_USUAL_PARTS = tuple(Part)
_REMEMBERED = 4096


def amounts_by_disk(disks: Mapping[str, int | str] | None) -> dict[Part, Amount]:
    return {Part.of_disk(name): parse_amount(Part.DISK, written) for name, written in (disks or {}).items()}


def _parts_of(model: Model) -> dict[Part, int | str]:
    return {part: written for part in _USUAL_PARTS if (written := getattr(model, part, None)) is not None}


def show(part: Part, amount: Amount) -> int | str:
    text = format_amount(part, amount)
    return int(text) if part is Part.CORES and text.isdigit() else text


class Preset(Model):
    cores: RepeatedCores | None = None
    """Such as 4, "1.5" (quoted) or 1500m; or unlimited."""
    memory: RepeatedBytes | None = None
    """Such as 512Mi or 8Gi; or unlimited."""

    def amounts(self) -> dict[Part, Amount]:
        return {part: parse_amount(part, written) for part, written in _parts_of(self).items()}


class WrittenSize(Preset):
    cores: Cores | None = None
    """Such as 4, "1.5" (quoted) or 1500m; or unlimited."""
    memory: Bytes | None = None
    """Such as 512Mi or 8Gi; or unlimited."""
    disk: Bytes | None = None
    """Such as 40Gi or 1Ti. Only a quota can shrink."""


class ShownSize(Model):
    cores: Shown | None = None
    """Whole cores, or millicores."""
    memory: Shown | None = None
    """In the largest exact unit."""
    disk: Shown | None = None
    """In the largest exact unit."""
    disks: dict[str, Shown] | None = None
    """Other disks, by name, where they are in question."""

    @classmethod
    def of(cls, size: Size) -> Self:
        return cls._of(*size.items())

    @classmethod
    @lru_cache(maxsize=_REMEMBERED)
    def _of(cls, *size: tuple[Part, Amount]) -> Self:
        disks = {part.disk_name: show(part, amount) for part, amount in size if part.disk_name}
        usual = {part.value: show(part, amount) for part, amount in size if not part.disk_name}
        return cls.model_validate(usual | {"disks": disks} if disks else usual)

    @classmethod
    def of_guest(cls, size: Size) -> Self:
        """A guest's size without its other disks, which are shown in a list of their own."""
        return cls.of({part: amount for part, amount in size.items() if not part.disk_name})

    def amounts(self) -> dict[Part, Amount]:
        disks = {Part.of_disk(name): written for name, written in (self.disks or {}).items()}
        return {part: parse_exact(part, written) for part, written in (_parts_of(self) | disks).items()}

    def __hash__(self) -> int:
        return hash((self.cores, self.memory, self.disk, frozenset((self.disks or {}).items())))


def amounts_of(size: ShownSize | None) -> dict[Part, Amount]:
    return size.amounts() if size else {}


def writable(size: ShownSize | None) -> Size:
    """The parts that a spec can state exactly. Any other is left out, which keeps it as it is."""
    amounts = amounts_of(size).items()
    return {part: has for part, has in amounts if has and (part is Part.CORES or has == round_up(has, MI))}


class PartWays(Model):
    grow: Way
    """How it grows: Live, Restart or Never."""
    shrink: Way
    """How it shrinks: Live, Restart or Never."""
    live_up_to: Shown | None = None
    """The most that hot-plug can give the running VM. More takes a restart."""
    live_down_to: Shown | None = None
    """The least that it can be left with. The guest may still decline."""

    @classmethod
    def of(cls, part: Part, can: Abilities) -> Self:
        if not can.plugging:
            return cls(grow=can.grow, shrink=can.shrink)
        least, most = (show(part, can.plugging.sizes[end]) for end in (0, -1))
        return cls(grow=can.grow, shrink=can.shrink, live_up_to=most, live_down_to=least)


class Ways(Model):
    cores: PartWays
    """How the cores change."""
    memory: PartWays
    """How the memory changes."""
    disk: PartWays
    """How the disk changes."""

    @classmethod
    def of(cls, abilities: Mapping[Part, Abilities]) -> Self:
        return cls(**{part.value: PartWays.of(part, abilities[part]) for part in Part})


# Equal values become one object, which saves an operator 70 to 140 MiB for 10,000 Boxes.
SHARED = AfterValidator(lru_cache(maxsize=_REMEMBERED)(lambda value: value))
