"""What E2AP and the service models call networks, nodes, cells, slices and UEs."""

from functools import lru_cache
from typing import Any

from msgspec import Struct

from xapp.e2 import per
from xapp.e2.bits import Fault
from xapp.e2.per import Choice, Integer, List, Optional, Sequence, fixed_bits, mapped, wrapped


def plmn_octets(plmn: str) -> bytes:
    """Pack the digits of an MCC and an MNC, such as "00101", as TS 38.413 does."""
    if len(plmn) not in (5, 6) or plmn.strip("0123456789abcdef"):
        raise Fault(f"{plmn!r} is not a PLMN, which has five or six digits")
    digits = plmn[:3] + plmn[3:].rjust(3, "f")
    return bytes.fromhex(digits[::-1])[::-1]


def plmn_digits(octets: bytes) -> str:
    digits = octets[::-1].hex()[::-1]
    return digits[:3] + digits[3:].removeprefix("f")


class NodeId(Struct, frozen=True):
    """An E2 node. `id` has `bits` bits, and `kind` is the O-RAN SC RIC's word for its type."""

    plmn: str
    id: int
    bits: int = 22
    du_id: int | None = None
    cu_up_id: int | None = None
    kind: str = "gnb"

    @property
    def name(self) -> str:
        """The name that the O-RAN SC RIC gives this node, such as gnbd_001_001_00019b_0."""
        kind, part = self.kind, ""
        if kind == "gnb" and (self.du_id is None) != (self.cu_up_id is None):
            kind, part = ("gnbc", f"_{self.cu_up_id:x}") if self.du_id is None else ("gnbd", f"_{self.du_id:x}")
        return f"{kind}_{self.plmn[:3]}_{self.plmn[3:]:0>3}_{self.id:0{(self.bits + 7) // 8 * 2}x}{part}"


class UeId(Struct, frozen=True):
    """A UE as its node names it. `number` is the first of its ids, and `encoded` is all of them, in PER."""

    kind: str
    number: int
    encoded: bytes

    @staticmethod
    @lru_cache(maxsize=4096)
    def of_du(f1ap_id: int) -> UeId:
        """A UE as a DU, such as srsRAN's, names it."""
        return UeId("gnb_du", f1ap_id, _UE_ID.encode(("gnb_du", {"f1ap_id": f1ap_id}), "the UE id"))


PLMN = mapped(per.octets(3, 3), plmn_digits, plmn_octets)
NAME = per.text(150)
OID = per.text(1000)
FUNCTION_NAME = Sequence(short_name=NAME, oid=OID, description=NAME, instance=Optional(per.INTEGER))
SNSSAI = Sequence(sst=per.octets(1, 1), sd=Optional(per.octets(3, 3)))
CELL_ID = Choice(nr=Sequence(plmn=PLMN, id=fixed_bits(36)), eutra=Sequence(plmn=PLMN, id=fixed_bits(28)))
PART_ID = Integer(0, 2**36 - 1)


def _global_id(extensions: dict[str, int] | None = None, /, **sizes: int | tuple[int, int]) -> per.Type:
    """A PLMN and a node's id in it, as a `NodeId`. Each kind of node has its own size of id, or range of sizes."""

    def options(sizes: dict[str, Any]) -> dict[str, per.Type]:
        return {kind: per.BitString(*size if type(size) is tuple else (size, size)) for kind, size in sizes.items()}

    def load(fields: dict[str, Any]) -> NodeId:
        kind, bits = fields["id"]
        if kind == per.UNKNOWN:
            raise Fault("the node has a kind of id that we do not know")
        return NodeId(fields["plmn"], bits.value, bits.size, kind=kind)

    return mapped(
        Sequence(plmn=PLMN, id=Choice(options(extensions or {}), **options(sizes))),
        load,
        lambda node: {"plmn": node.plmn, "id": (node.kind, (node.id, node.bits))},
    )


GNB = _global_id(gnb=(22, 32))
EN_GNB = _global_id(en_gnb=(22, 32))
NG_ENB = _global_id(ng_enB_macro=20, ng_enB_shortmacro=18, ng_enB_longmacro=21)
ENB = _global_id({"enB_shortmacro": 18, "enB_longmacro": 21}, enB_macro=20, enB_home=28)


def _load_node(choice: tuple[str, Any]) -> NodeId:
    kind, fields = choice
    if kind == per.UNKNOWN:
        raise Fault("the node is of a kind that we do not know")
    node = fields["id"]
    return NodeId(node.plmn, node.id, node.bits, fields.get("du_id"), fields.get("cu_up_id"), node.kind)


def _dump_node(node: NodeId) -> tuple[str, Any]:
    kind = node.kind.rpartition("_")[0].lower() if node.kind.endswith(("macro", "home")) else node.kind
    return kind, {"id": node, "du_id": node.du_id, "cu_up_id": node.cu_up_id}


NODE_ID = mapped(
    Choice(
        gnb=Sequence(id=GNB, en_gnb=Optional(EN_GNB), cu_up_id=Optional(PART_ID), du_id=Optional(PART_ID)),
        en_gnb=Sequence(id=EN_GNB, cu_up_id=Optional(PART_ID), du_id=Optional(PART_ID)),
        ng_enb=Sequence(id=NG_ENB, enb=Optional(ENB), du_id=Optional(PART_ID)),
        enb=Sequence(id=ENB),
    ),
    _load_node,
    _dump_node,
)

_ID = Integer(0, 2**32 - 1)
_NGAP_ID = Integer(0, 2**40 - 1)
_X2AP_ID = Integer(0, 4095)
_X2AP_EXTENSION = Optional(Integer(0, 4095, extensible=True))
_RAN_UE_ID = Optional(per.octets(8, 8))
_E1AP_IDS = Optional(List(wrapped(_ID), 1, 65_535))
_GUAMI = Sequence(plmn=PLMN, region=fixed_bits(8), set=fixed_bits(10), pointer=fixed_bits(6))
_UE_ID = Choice(
    gnb=Sequence(
        ngap_id=_NGAP_ID,
        guami=_GUAMI,
        f1ap_ids=Optional(List(wrapped(_ID), 1, 4)),
        e1ap_ids=_E1AP_IDS,
        ran_ue_id=_RAN_UE_ID,
        xnap_id=Optional(_ID),
        node=Optional(GNB),
    ),
    gnb_du=Sequence(f1ap_id=_ID, ran_ue_id=_RAN_UE_ID),
    gnb_cu_up=Sequence(e1ap_id=_ID, ran_ue_id=_RAN_UE_ID),
    ng_enb=Sequence(
        ngap_id=_NGAP_ID, guami=_GUAMI, w1ap_id=Optional(_ID), xnap_id=Optional(_ID), node=Optional(NG_ENB)
    ),
    ng_enb_du=Sequence(w1ap_id=_ID),
    en_gnb=Sequence(
        x2ap_id=_X2AP_ID,
        x2ap_extension=_X2AP_EXTENSION,
        node=ENB,
        f1ap_id=Optional(_ID),
        e1ap_ids=_E1AP_IDS,
        ran_ue_id=_RAN_UE_ID,
    ),
    enb=Sequence(
        s1ap_id=_ID,
        gummei=Sequence(plmn=PLMN, group=per.octets(2, 2), code=per.octets(1, 1)),
        x2ap_id=Optional(_X2AP_ID),
        x2ap_extension=_X2AP_EXTENSION,
        node=Optional(ENB),
    ),
)


def _load_ue(choice: tuple[str, Any]) -> UeId | None:
    kind, fields = choice
    return None if kind == per.UNKNOWN else UeId(kind, next(iter(fields.values())), _UE_ID.pack(choice))


UE_ID = mapped(_UE_ID, _load_ue, lambda ue: _UE_ID.unpack(ue.encoded))
"""A `UeId`, or None for a kind that we do not know."""
