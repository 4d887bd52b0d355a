"""A program that runs a lab's command and writes down how it ended, even if the driver is gone.

Its arguments are the file to write, the seconds allowed and the command. It leads a process group.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    ending, allowed, start = Path(sys.argv[1]), float(sys.argv[2]), time.monotonic()
    hung, failure = False, None
    try:
        if code := subprocess.Popen(sys.argv[3:]).wait(allowed):
            failure = f"ended with status {code}" if code > 0 else f"was killed by signal {-code}"
    except subprocess.TimeoutExpired:
        hung, failure = True, f"gave no answer within {allowed:g} seconds"
    except OSError as error:
        failure = f"could not be started ({error.strerror})"
    draft = ending.with_suffix(".draft")
    draft.write_text(json.dumps([failure, time.monotonic() - start]))
    draft.replace(ending)
    if hung:
        os.killpg(0, signal.SIGKILL)
