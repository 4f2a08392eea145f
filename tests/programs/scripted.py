"""A program for the tests, in plain Python. It buys at the second bar, after running its arguments as code.

Each argument is like `run=time.sleep(1)`, for the moments `start`, `load` and `run`.
"""

import json
import os  # noqa: F401
import struct
import subprocess  # noqa: F401
import sys
import time  # noqa: F401

code = dict(argument.split("=", 1) for argument in sys.argv[1:])
greeting = {"protocol": 1, "name": "Scripted", "runs": ["next_open", "close", "ema", ">", "short"]}
exec(code.get("start", ""))
print(json.dumps(greeting), flush=True)
for line in sys.stdin:
    request = json.loads(line)
    if request["type"] == "load":
        loaded, answer = request, {"loaded": request["count"]}
    else:
        with open(loaded["fills"], "r+b") as fills:  # noqa: PTH123
            fills.write(struct.pack("<5q", 1, 1, loaded["count"], 7, 0))
        answer = {"fills": 1}
    exec(code.get(request["type"], ""))
    print(json.dumps(answer), flush=True)
