"""Tags the wheel with the platform that its bundled libraries need."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PlatformTag(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build_data["tag"] = "py3-none-" + Path(self.root, "vidinfer/lib/platform").read_text()
        build_data["pure_python"] = False
