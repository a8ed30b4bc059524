"""The agent's entry point: the fork server, or with `--case FILE` one case in this interpreter."""

import importlib
import json
import sys
from pathlib import Path

if __name__ == "__main__":
    package = Path(__file__).parent
    # Python put this folder on the path, where the agent's modules would hide a script's.
    sys.path[:] = [str(package.parent), *(path for path in sys.path if path != str(package))]
    if sys.argv[1:2] == ["--case"]:
        request = json.loads(Path(sys.argv[2]).read_bytes())
        importlib.import_module(f"{package.name}.stages").finish(request)
        importlib.import_module(f"{package.name}.case").start(request)
    importlib.import_module(f"{package.name}.server").main()
