"""What `build.py` runs inside `.venv`: the extension zip, the wheel locks and the demo."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
