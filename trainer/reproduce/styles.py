"""Each method's label, colour and line style, which are the same throughout a report."""

from typing import NamedTuple


class Style(NamedTuple):
    """How a method is named and drawn."""

    label: str
    colour: str
    linestyle: str = "-"


_BLUE, _ORANGE, _RED, _PURPLE, _CYAN = "#0060b0", "#e69f00", "#d62728", "#8e5bb5", "#45b8e0"
_BROWN, _PINK, _OLIVE, _NAVY = "#8c564b", "#e377c2", "#a3a51c", "#2b2170"
_OWN = ("#ff00a8", "#00c9a7", "#ff5e00", "#6b6b00")

# Colours repeat only among methods of different papers.
_STYLES = {
    "rapo-td3": Style("RAPO-TD3", _BLUE),
    "ddpg": Style("DDPG", _ORANGE),
    "ppo": Style("PPO", _RED),
    "rapo-1q": Style("One critic", _PURPLE),
    "rapo-no-per": Style("No prioritised replay", _CYAN),
    "rapo-no-gate": Style("No gate", _BROWN),
    "rapo-all-noise": Style("No selective noise", _PINK),
    "rapo-td3-printed": Style("Reward as printed", _OLIVE),
    "rapo-discount": Style("Discount as printed", _NAVY),
    "qgjra": Style("QGJRA-SUL (β = 3)", _BLUE),
    "qgjra-beta-0": Style("β = 0", _ORANGE),
    "qgjra-beta-0.5": Style("β = 0.5", _PINK),
    "qgjra-beta-1": Style("β = 1", _CYAN),
    "qgjra-beta-2": Style("β = 2", _NAVY),
    "qgjra-balance": Style("Load balance alone", _OLIVE),
    "qgjra-no-sul": Style("QGJRA, no SUL", _RED),
    "dnsie": Style("DNSIE, no SUL", _PURPLE),
    "static": Style("Static, no SUL", _BROWN),
    "optimum-no-sul": Style("Optimum, no SUL", "#555555", "-."),
    "d3qn": Style("Improved D3QN", _BLUE),
    "plain-d3qn": Style("D3QN", _ORANGE),
    "dqn": Style("DQN", _RED),
    "fair": Style("Proportional fair", _PURPLE),
    "rule": Style("Our rule", "#999999", "--"),
    "embb": Style("eMBB", "#2a7f8e"),
    "urllc": Style("URLLC", "#b3432b"),
    "mmtc": Style("mMTC", "#c9a227"),
}


def style_of(name: str, problem: str) -> Style:
    """Return the style of a recipe, a reference method or a service."""
    if name == "tuned":
        return Style(f"Our tuned policy (shipped as {problem})", "#009e60")
    if name == "optimum":
        return Style("Lower bound" if problem == "aoi" else "Optimum", "#000000", ":")
    return _STYLES[name]


def own_style(name: str, index: int) -> Style:
    """Return the style of one of the user's own methods."""
    return Style(name, _OWN[index % len(_OWN)], "-.")
