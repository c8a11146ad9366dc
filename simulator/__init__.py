"""The networks that the xApp slices. Importing this package registers their Gymnasium environments."""

import gymnasium

from xapp.problems import NAMES

for _name in NAMES:
    gymnasium.register(
        f"xapp/{_name.capitalize()}-v0",
        entry_point="simulator.envs:SlicingEnv",
        vector_entry_point="simulator.envs:SlicingVectorEnv",
        kwargs={"problem": _name},
    )
