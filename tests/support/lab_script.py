"""A lab's training script: python lab_script.py [MODE]. It logs each call to `calls`."""

import json
import sys
import time
from pathlib import Path

job, mode = json.load(sys.stdin), "".join(sys.argv[1:2])
with Path("calls").open("a") as calls:
    calls.write(job["key"] + "\n")
accuracy = 0.5 + 0.02 * job["spelling"].count("3x3") + int(job["key"][:2], 16) / 1e4
answer = {"valid_accuracy": accuracy, "test_accuracy": 1.3 - accuracy}
print("Epoch 1: loss {nan}", flush=True)
if mode == "slow":
    time.sleep(0.4)
elif mode == "percent":
    answer = {"Valid Accuracy": [10, 100 * accuracy] if job["step"] != 2 else 0.9, "note": "hi"}
elif mode == "broken" or (mode == "moody" and job["step"] == 2):
    sys.exit("CUDA out of memory")
elif mode == "moody" and job["step"] == 3:
    time.sleep(60)
elif mode == "moody" and job["step"] in (5, 6, 7):
    answer = {5: "done", 6: {"valid_accuracy": float("nan")}, 7: {"valid_accuracy": 700}}[
        job["step"]
    ]
print(json.dumps(answer, indent=2 if mode == "percent" else None))
