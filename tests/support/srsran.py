"""E2AP PDUs that srsRAN 25.10 sent or was sent. Beside an indication is what oran-sc-ric reads in it."""

import json
from pathlib import Path

from xapp.e2 import e2ap

FOLDER = Path(__file__).parents[1] / "xapp/e2/recorded"
NAMES = sorted(path.stem for path in FOLDER.glob("*.hex") if not path.stem.startswith(("rmr", "ran_function")))


def pdu(name):
    return bytes.fromhex((FOLDER / f"{name}.hex").read_text())


def message(name):
    return e2ap.decode(pdu(name))


def function_definition(function_id):
    [function] = [function for function in message("e2_setup_request").functions if function.id == function_id]
    return function.definition


def read_by_oran_sc_ric(name):
    return json.loads((FOLDER / f"{name}.json").read_text())
