"""The policies that come with the package."""

from pathlib import Path


def shipped_files() -> dict[str, Path]:
    """Return the path of each shipped policy, by name."""
    return {path.stem: path for path in sorted((Path(__file__).parents[1] / "shipped").glob("*.onnx"))}
