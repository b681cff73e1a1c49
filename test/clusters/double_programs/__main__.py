"""The commands of the test doubles: python3 double_programs STATE_DIRECTORY COMMAND ARGUMENTS..."""

import json
import os
import sys
import time

from nqs_double import Nqs, Nqsv
from pbs_double import PbsPro, Torque

directory, command, *arguments = sys.argv[1:]
with open(f"{directory}/site") as file:
    site = json.load(file)
scheduler = {"pbspro": PbsPro, "torque": Torque, "nqsv": Nqsv, "nqs": Nqs}[site["kind"]](directory, site)

if command == "pbsdsh":
    scheduler.pbsdsh(arguments)
    sys.exit()
if command not in ("schedule", "operate"):
    with open(f"{directory}/calls", "a") as file:
        print(json.dumps([command, *arguments]), file=file)
    while os.path.exists(f"{directory}/frozen"):
        time.sleep(0.2)
    if os.path.exists(f"{directory}/down"):
        scheduler.fail_to_connect(command)
with scheduler:
    if command == "qsub":
        scheduler.refuse_if_told_to()
    status = None if command == "schedule" else getattr(scheduler, command)(arguments)
sys.exit(status)
