"""E2SM-CCC, the service model for cell configuration: `O-RRMPolicyRatio`, each slice's PRB ratios. It is JSON."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, field

from xapp.errors import BadInput, Malformed
from xapp.parsing import Reader

OIDS = ("1.3.6.1.4.1.53148.1.6.2.4", *(f"1.3.6.1.4.1.53148.1.{version}.2.4" for version in range(1, 6)))
STRUCTURE = "O-RRMPolicyRatio"
HEADER = b'{"controlHeaderFormat":{"ricStyleType":2}}'
MAX_TEXT = 100


class SliceRatios(NamedTuple):
    """A slice's share of the PRBs, in percent. srsRAN refuses a dedicated ratio of 0, and never applies one."""

    sst: int
    sd: str | None
    min_ratio: int
    max_ratio: int
    dedicated_ratio: int = 1


class Cell(NamedTuple):
    """`nr_cell_id` is nine hexadecimal digits, such as "00066C000"."""

    plmn: str
    nr_cell_id: str


class Function(Struct):
    """The cells of a node, and whether any of them takes `O-RRMPolicyRatio`."""

    cells: list[Cell]
    has_ratios: bool


class RatioControl(Struct):
    """The arguments of `ratio_control`."""

    plmn: str
    nr_cell_id: str
    slices: list[SliceRatios]


class _Json(Struct, rename="camel", omit_defaults=True, gc=False):
    pass


class _Plmn(_Json):
    mcc: str
    mnc: str


class _CellId(_Json):
    plmn_identity: _Plmn
    nr_cell_id: str = field(name="nRCellIdentity", default="")

    def cell(self) -> Cell:
        return Cell(_text(self.plmn_identity.mcc + self.plmn_identity.mnc), _text(self.nr_cell_id))


class _Snssai(_Json):
    sst: int
    sd: str | None = None


class _Member(_Json):
    plmn_id: _Plmn
    snssai: _Snssai


class _Ratios(_Json):
    resource_type: str
    members: list[_Member] = field(name="rRMPolicyMemberList")
    max_ratio: int = field(name="rRMPolicyMaxRatio")
    min_ratio: int = field(name="rRMPolicyMinRatio")
    dedicated_ratio: int = field(name="rRMPolicyDedicatedRatio")


class _Values(_Json):
    ran_configuration_structure: _Ratios


class _Change(_Json):
    name: str = field(name="ranConfigurationStructureName")
    old_values_of_attributes: Any
    new_values_of_attributes: _Values


class _CellControl(_Json):
    cell_global_id: _CellId
    list_of_configuration_structures: list[_Change]


class _Controls(_Json):
    list_of_cells_controlled: tuple[_CellControl]


class _Message(_Json):
    control_message_format: _Controls


class _Named(_Json):
    name: str = field(name="ranConfigurationStructureName", default="a structure")
    cause: str = "Unspecified"


class _CellOutcome(_Json):
    failed: list[_Named] = field(name="ranConfigurationStructuresFailedList", default=[])


class _Outcome(_CellOutcome):
    """The specification wraps the outcome in its format, and srsRAN does not."""

    list_of_cells_for_control_outcome: list[_CellOutcome] = []
    control_outcome_format: _Outcome | None = None


class _CellDefinition(_Json):
    id: _CellId = field(name="cellGlobalID")
    structures: list[_Named] = field(name="listOfSupportedCellLevelRANConfigurationStructures", default=[])


class _Definition(_Json):
    cells: list[_CellDefinition] = field(name="listOfCellsForRANFunctionDefinition", default=[])


_DEFINITION = Reader(_Definition, "the definition of the CCC function")
_MESSAGE = Reader(_Message, "a CCC control")
_OUTCOME = Reader(_Outcome, "the outcome of a CCC control")


def _read[T](reader: Reader[T], document: bytes) -> T:
    try:
        return reader(document)
    except BadInput as error:
        raise Malformed(str(error)) from None


def _text(text: str) -> str:
    """A node's words, fit for a log or a terminal."""
    return "".join(character if character.isprintable() else "?" for character in text[:MAX_TEXT])


def _cell_id(plmn: str, nr_cell_id: str) -> _CellId:
    return _CellId(_Plmn(plmn[:3], plmn[3:]), nr_cell_id)


@lru_cache(maxsize=4096)
def _values(plmn: str, ratios: SliceRatios) -> _Values:
    member = _Member(_Plmn(plmn[:3], plmn[3:]), _Snssai(ratios.sst, ratios.sd))
    # srsRAN applies the downlink's ratios to both directions, and does not answer the resource type "PRB".
    return _Values(_Ratios("PRB_DL", [member], ratios.max_ratio, ratios.min_ratio, ratios.dedicated_ratio))


def ratio_control(plmn: str, nr_cell_id: str, slices: Iterable[SliceRatios]) -> tuple[bytes, bytes]:
    """The header and the message of one control that sets the ratios of these slices."""
    # The old values are required, and srsRAN does not read them.
    changes = [_Change(STRUCTURE, values := _values(plmn, ratios), values) for ratios in slices]
    return HEADER, msgspec.json.encode(_Message(_Controls((_CellControl(_cell_id(plmn, nr_cell_id), changes),))))


def read_ratio_control(message: bytes) -> RatioControl:
    """The inverse of `ratio_control`, for a node."""
    [control] = _read(_MESSAGE, message).control_message_format.list_of_cells_controlled
    slices = []
    for change in control.list_of_configuration_structures:
        new = change.new_values_of_attributes.ran_configuration_structure
        if change.name != STRUCTURE or new.resource_type not in ("PRB_DL", "PRB_UL"):
            raise Malformed(f"a CCC control is not an {STRUCTURE} of the resource type PRB_DL or PRB_UL")
        ratios = new.min_ratio, new.max_ratio, new.dedicated_ratio
        slices += [SliceRatios(member.snssai.sst, member.snssai.sd, *ratios) for member in new.members]
    return RatioControl(*control.cell_global_id.cell(), slices)


def outcome(control: RatioControl, cause: str | None = None) -> bytes:
    """A node's answer to a control: every slice accepted, or every slice failed for `cause`."""
    key, values = ("Failed", "requested") if cause else ("Accepted", "current")
    structures = [
        {
            "ranConfigurationStructureName": STRUCTURE,
            "oldValuesOfAttributes": _values(control.plmn, ratios),
            f"{values}ValuesOfAttributes": _values(control.plmn, ratios),
            **({"cause": cause} if cause else {}),
        }
        for ratios in control.slices
    ]
    cell = {
        "cellGlobalId": _cell_id(control.plmn, control.nr_cell_id),
        f"ranConfigurationStructures{key}List": structures,
    }
    return msgspec.json.encode({"listOfCellsForControlOutcome": [cell]})


def refusals(outcome: bytes) -> list[str]:
    """Why structures of a control failed, though it was acknowledged. It is empty if all were accepted."""
    if not outcome:
        return []
    read = _read(_OUTCOME, outcome)
    read = read.control_outcome_format or read
    parts = (read, *read.list_of_cells_for_control_outcome)
    return [f"{_text(failed.name)}: {_text(failed.cause)}" for part in parts for failed in part.failed]


def decode_function(definition: bytes) -> Function:
    cells = _read(_DEFINITION, definition).cells
    has_ratios = any(structure.name == STRUCTURE for cell in cells for structure in cell.structures)
    return Function([cell.id.cell() for cell in cells], has_ratios)


def encode_function(function: Function) -> bytes:
    structures = [_Named(STRUCTURE)] if function.has_ratios else []
    definition = msgspec.to_builtins(_Definition([_CellDefinition(_cell_id(*c), structures) for c in function.cells]))
    name = {
        "ranFunctionShortName": "ORAN-E2SM-CCC",
        "ranFunctionServiceModelOID": OIDS[0],
        "ranFunctionDescription": "Cell Configuration and Control",
    }
    return msgspec.json.encode({"ranFunctionName": name} | definition)
