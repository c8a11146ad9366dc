"""The statistics with which a model's states were standardised in training, as by VecNormalize."""

from pathlib import Path
from typing import Annotated

import msgspec

from xapp.errors import BadInput, Malformed
from xapp.parsing import Reader
from xapp.policy.limits import MAX_METADATA_BYTES

_NotNegative = Annotated[float, msgspec.Meta(ge=0)]


class Normalisation(msgspec.Struct, forbid_unknown_fields=True):
    """The model sees (state - mean) / sqrt(var + epsilon), limited to ±clip."""

    mean: list[float]
    var: list[_NotNegative]
    epsilon: _NotNegative = 1e-8
    clip: Annotated[float, msgspec.Meta(gt=0)] | None = None

    def __post_init__(self) -> None:
        if len(self.mean) != len(self.var):
            raise ValueError(f"mean has {len(self.mean)} numbers, but var has {len(self.var)}")
        if not self.epsilon and 0 in self.var:
            raise ValueError("var holds 0, so epsilon must be above 0")


def load_normalisation(path: Path) -> Normalisation:
    """Read the statistics from a JSON file. A pickle is refused."""
    with path.open("rb") as file:
        document = file.read(MAX_METADATA_BYTES)
    if document.startswith(b"\x80"):
        raise BadInput(
            f"{path} is a pickle, and reading one can run code. "
            'Write its statistics as JSON: {"mean": [...], "var": [...], "epsilon": 1e-8, "clip": 10}'
        )
    try:
        return Reader(Normalisation, "statistics")(document)
    except (BadInput, Malformed) as error:
        raise BadInput(f"{path}: {error}") from None
