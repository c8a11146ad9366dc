import numpy as np
import pytest
from matplotlib.image import imread

from trainer.compare.findings import Figure, Series, Style, Subplot
from trainer.compare.plots import draw

LONG = "a_rather_long_name_" * 8


@pytest.mark.parametrize(("y_label", "method"), [(LONG, "mine"), ("q", LONG)], ids=["label", "legend"])
def test_no_text_runs_off_the_picture(y_label, method, tmp_path):
    series = Series(Style(method, "red"), [1, 2], np.array([[1.0, 2.0]]))
    draw(Figure("plot", "", [Subplot("x", y_label, [series])]), tmp_path, trial=False)
    pixels = imread(tmp_path / "plot.png")
    assert (pixels[[0, 1, -2, -1]] == 1).all()
    assert (pixels[:, [0, 1, -2, -1]] == 1).all()
