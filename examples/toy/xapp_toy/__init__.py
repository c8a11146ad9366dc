"""An example plug-in for slicing-xapp: queues share one link."""

# For `--plugin xapp_toy`, which needs no installation. An installed package is found through its pyproject.toml.
ENTRY_POINTS = {
    "xapp.problems": {"toy": "xapp_toy.problem:PROBLEM"},
    "xapp.codecs": {"toy": "xapp_toy.codecs:CODECS"},
    "xapp.worlds": {"toy": "xapp_toy.world:ToyWorld"},
    "xapp.recipes": {"toy": "xapp_toy.recipes:RECIPES"},
}
