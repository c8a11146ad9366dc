"""The colours of the papers' methods."""

BLUE, ORANGE, RED, PURPLE, CYAN = "#0060b0", "#e69f00", "#d62728", "#8e5bb5", "#45b8e0"
BROWN, PINK, OLIVE, NAVY = "#8c564b", "#e377c2", "#a3a51c", "#2b2170"
