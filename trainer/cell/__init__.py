"""Recipes for `cell`: ours, QGJRA-SUL, and what its paper compares it with."""

from dataclasses import replace

from trainer.cell.baselines import NO_SUL, DnsieSearch, StaticSearch
from trainer.cell.qgjra import DEPARTURES, PAPER_SETTINGS, Qgjra
from trainer.cell.tuned import Tuned
from trainer.recipe import Recipe

_QGJRA = Recipe("QGJRA-SUL", "qgjra", "paper", DEPARTURES, 50, Qgjra(), paper_settings=PAPER_SETTINGS)
_SEARCHED = "The paper gives no settings for it, so hill climbing finds them."
_SKETCHED = "The paper only sketches it, so this is our reading."


def _rewarded(summary: str, beta: float, alpha: float = Qgjra.alpha) -> Recipe:
    return replace(_QGJRA, summary=summary, config=Qgjra(alpha=alpha, beta=beta), ablation=True)


RECIPES = {
    "tuned": Recipe("One actor for 2 to 8 slices, trained through the fluid model", "slices", "score", (), 50, Tuned()),
    "qgjra": _QGJRA,
    **{f"qgjra-beta-{beta:g}": _rewarded(f"QGJRA-SUL with β = {beta:g}", beta) for beta in (0.0, 0.5, 1.0, 2.0)},
    "qgjra-balance": _rewarded("QGJRA-SUL rewarded for load balance alone", beta=10.0, alpha=0.0),
    "qgjra-no-sul": replace(_QGJRA, summary="QGJRA with 275 PRBs and no SUL", scenario=NO_SUL, ablation=True),
    "dnsie": Recipe("DNSIE, with no SUL", "slices", "score", (_SKETCHED, _SEARCHED), 50, DnsieSearch(), NO_SUL),
    "static": Recipe("One fixed action, with no SUL", "qgjra", "score", (_SEARCHED,), 50, StaticSearch(), NO_SUL),
}
