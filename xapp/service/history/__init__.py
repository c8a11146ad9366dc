"""Each cell's history, in SQLite in the data folder.

The event loop only encodes entries (`recorder`) and passes on answers (`queries`). Child processes (`worker`) do all
else, since a thread would contend with decisions for the GIL. What they import must stay light.
"""
