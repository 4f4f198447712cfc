"""Read, check and split a user's own logs. Usage: import_logs.py TASK"""

import sys
from pathlib import Path

from imitant.datasets.importers.loading import read_demonstrations
from imitant.datasets.importers.settings import DemoSettings
from imitant.datasets.preparation import store_split
from imitant.pipeline.inputs import open_task
from imitant.pipeline.stage import stage

with stage("import_logs", sys.argv[1]) as current:
    task, settings = open_task(current), DemoSettings.parse(*current.section("demos"))
    demos = read_demonstrations(list(map(Path, current.facts["log"])), task, settings)
    store_split(demos, task, settings, current.draft(current.paths.demonstrations))
