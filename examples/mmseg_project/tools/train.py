"""A project's own entry point, on MMEngine's unmodified Runner. It knows nothing of MAD."""

import sys
from pathlib import Path

from mmengine import Config
from mmengine.runner import Runner

config = Config.fromfile(sys.argv[1])
config.work_dir = str(Path('work_dirs', Path(sys.argv[1]).stem))
Runner.from_cfg(config).train()
