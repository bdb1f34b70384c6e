"""`python -m benchmarks.probe PORT` asks for /healthz without pause, and so sees when the bot's event loop stalls.

It is a process of its own because the fakes' loop stalls too. For each line on standard input it prints the slowest
response since the last, in seconds.
"""

import select
import sys
import time
from http.client import HTTPConnection

PAUSE_SECONDS = 0.01

connection, slowest = HTTPConnection("127.0.0.1", int(sys.argv[1])), 0
while True:
    began = time.perf_counter()
    connection.request("GET", "/healthz")
    connection.getresponse().read()
    slowest = max(slowest, time.perf_counter() - began)
    if select.select([sys.stdin], [], [], PAUSE_SECONDS)[0]:
        if not sys.stdin.readline():
            break
        print(slowest, flush=True)
        slowest = 0
