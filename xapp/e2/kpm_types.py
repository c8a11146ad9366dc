"""The parts that E2SM-KPM's subscriptions and indications share: measurements, their labels, and conditions."""

from xapp.e2 import per
from xapp.e2.identifiers import CELL_ID, NAME, PLMN, SNSSAI, UE_ID
from xapp.e2.per import Choice, Integer, List, Optional, Sequence, enumerated, wrapped

TRUE = enumerated("true")
PERIOD = Integer(1, 2**32 - 1)
MEASUREMENT_ID = Integer(1, 65_536, extensible=True)
MEASUREMENT_TYPE = Choice(name=NAME, id=MEASUREMENT_ID)
UES = List(wrapped(UE_ID), 1, 65_535)
NO_LABEL = {"no_label": "true"}

_FLAG = Optional(TRUE)
_QCI = Optional(Integer(0, 255))
_PRIORITY = Optional(Integer(1, 15, extensible=True))
_INDEX = Integer(1, 65_535, extensible=True)
LABEL = Sequence(
    dict,
    {"ssb": _INDEX, "beamforming_mode": _INDEX, "mimo_mode": Integer(1, 2, extensible=True), "cell": CELL_ID},
    no_label=_FLAG,
    plmn=Optional(PLMN),
    slice=Optional(SNSSAI),
    five_qi=Optional(Integer(0, 255, extensible=True)),
    qfi=Optional(Integer(0, 63, extensible=True)),
    qci=_QCI,
    qci_max=_QCI,
    qci_min=_QCI,
    arp_max=_PRIORITY,
    arp_min=_PRIORITY,
    bitrate_range=Optional(_INDEX),
    mu_mimo_layer=Optional(_INDEX),
    sum=_FLAG,
    bin_x=Optional(_INDEX),
    bin_y=Optional(_INDEX),
    bin_z=Optional(_INDEX),
    override=_FLAG,
    start_end=Optional(enumerated("start", "end")),
    min=_FLAG,
    max=_FLAG,
    average=_FLAG,
)
MEASUREMENTS = List(Sequence(type=MEASUREMENT_TYPE, labels=List(wrapped(LABEL), 1, per.UNBOUNDED)), 1, 65_535)

TEST = Sequence(
    type=Choice(
        dict.fromkeys(("ul_rsrp", "cqi", "five_qi", "qci", "snssai"), TRUE),
        **dict.fromkeys(("gbr", "ambr", "is_stationary", "is_cat_m", "rsrp", "rsrq"), TRUE),
    ),
    expression=Optional(enumerated("equal", "greater", "less", "contains", "present")),
    value=Optional(
        Choice(
            {"real": per.REAL},
            integer=per.INTEGER,
            enumerated=per.INTEGER,
            boolean=per.BOOLEAN,
            bits=per.BitString(0, per.UNBOUNDED),
            octets=per.OCTETS,
            text=per.TEXT,
        )
    ),
)
CONDITIONS = List(Sequence(condition=Choice(label=LABEL, test=TEST), logical_or=_FLAG), 1, 32_768)
EVERY_UE = {"type": ("ul_rsrp", "true"), "expression": "less", "value": ("integer", 1000)}
"""Report styles 3 and 4 want a condition, and every UE meets this one."""


def unlabelled(names: list[str] | tuple[str, ...]) -> list[dict[str, object]]:
    return [{"type": ("name", name), "labels": [NO_LABEL]} for name in names]
