import pytest

from tests.support.problems import NAMES
from xapp.errors import BadInput
from xapp.problems import get_problem
from xapp.problems.scenario_file import MAX_BYTES, load_scenario

CELL = get_problem("cell")
TEXT = '# A small cell\nprbs = 52\n\n[[slices]]\nname = "Vidéo"\ndl_bps = 2_000_000\n\n[[slices]]\nul_bps = 5e5\n'


@pytest.fixture
def load(tmp_path):
    def load(content, problem=CELL):
        (tmp_path / "mine.toml").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_scenario(problem, tmp_path / "mine.toml")

    return load


@pytest.mark.parametrize("name", NAMES)
def test_every_key_is_optional(load, name):
    problem = get_problem(name)
    assert load("", problem) == load_scenario(problem, None) == problem.scenario_type()


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("prbs", "PRBs").replace("slices", "Slices").replace("name", "NAME"),
        TEXT.replace(" = ", "\t=\t").rstrip(),
        TEXT + "#" + "." * (MAX_BYTES - len(TEXT.encode()) - 1),
    ],
    ids=["plain", "from Windows", "bare CR", "other letter case", "tabs and no last newline", "the largest"],
)
def test_a_scenario_means_the_same_however_it_was_saved(load, content):
    scenario = load(content)
    assert (scenario.prbs, scenario.slices[0].name) == (52, "Vidéo")
    assert [(slice_.dl_bps, slice_.ul_bps) for slice_ in scenario.slices] == [(2e6, 1e6), (1e6, 5e5)]


BAD_FILES = {
    "a misspelt key": ("prb = 52", 'unknown field "prb". Did you mean "prbs"'),
    "a misspelt key in a table": ("[[slices]]\ndl_bsp = 1", r'slices\[0\]: unknown field .*Did you mean "dl_bps"'),
    "a word in other letter case": ('duplex = "TDD"', 'duplex: unknown value "TDD". Did you mean "tdd"'),
    "an unknown word": ('weights = "x"', "Expected one of: even, rotating"),
    "a key twice": ("prbs = 52\nPRBs = 25", '"prbs" is given twice'),
    "a number as text": ('prbs = "52"', "scenario.prbs: expected int, got str"),
    "out of range": ("prbs = 0", "scenario.prbs: expected int >= 1"),
    "not a number": ("radius_m = nan", "scenario.radius_m"),
    "infinite": ("radius_m = inf", "scenario.radius_m"),
    "keys that disagree": ("prbs = 2", "each slice needs at least one PRB"),
    "a decimal comma": ("prbs = 52\nmin_share = 0,1", "not valid TOML.*line 2"),
    "an endless integer": ("prbs = " + "9" * 5000, "not valid TOML"),
    "UTF-16": (TEXT.encode("utf-16"), "Save it as UTF-8"),
    "a Windows code page": (TEXT.encode("cp1252"), "Save it as UTF-8"),
    "endless nesting": ("prbs = " + "[" * 5000, "nested too deeply"),
    "too large": ("#" * (MAX_BYTES + 1), "at most 256 KiB"),
    "too large in bytes alone": ("#" + "é" * (MAX_BYTES // 2), "at most 256 KiB"),
    "a long dotted key": ("a." * 40 + "a = 1", 'unknown field "a"'),
    "an endless dotted key": ("a." * 100_000 + "a = 1", "nested too deeply"),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(load, case):
    content, cause = BAD_FILES[case]
    with pytest.raises(BadInput, match=rf"mine\.toml: .*{cause}"):
        load(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(BadInput, match=r"none\.toml: No such file"):
        load_scenario(CELL, tmp_path / "none.toml")
