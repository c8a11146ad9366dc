"""What an operator has chosen by command, which is stored, and holds until the file says something new of it."""

from msgspec import Struct

from xapp.problems.ran.scenario import MAX_UES
from xapp.service.cells.config import CellConfig


class Choice[T](Struct, frozen=True):
    value: T
    in_file: T | None
    """What the file said when it was made."""


class Choices(Struct, frozen=True):
    """A record's value."""

    apply: Choice[bool] | None = None
    ues: dict[str, Choice[str]] = {}
    """Each UE's slice by its name, oldest first."""

    def under(self, config: CellConfig) -> Choices:
        """Return the choices that the file has not overtaken."""
        listed, names = _listed(config), {slice_.label for slice_ in config.slices}
        ues = {ue: each for ue, each in self.ues.items() if each.in_file == listed.get(ue) and each.value in names}
        return Choices(self.apply if self.apply and self.apply.in_file == config.apply else None, ues)

    def with_apply(self, config: CellConfig, apply: bool) -> Choices:
        return Choices(Choice(apply, config.apply), self.ues)

    def with_ue(self, config: CellConfig, ue: str, slice_name: str) -> Choices:
        """UEs come and go under new ids, so beyond a cell's limit the oldest choice goes."""
        others = [item for item in self.ues.items() if item[0] != ue][1 - MAX_UES :]
        return Choices(self.apply, dict([*others, (ue, Choice(slice_name, _listed(config).get(ue)))]))


def _listed(config: CellConfig) -> dict[str, str]:
    return {str(ue): slice_.label for slice_ in config.slices for ue in slice_.ues}
