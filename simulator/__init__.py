"""The networks that the xApp slices. Importing this package registers a Gymnasium environment for each
installed world."""

import gymnasium

from xapp import plugins

for _name in plugins.names(plugins.WORLDS, installed_only=True):
    gymnasium.register(
        f"xapp/{_name.capitalize()}-v0",
        entry_point="simulator.envs:SlicingEnv",
        vector_entry_point="simulator.envs:SlicingVectorEnv",
        kwargs={"problem": _name},
    )
