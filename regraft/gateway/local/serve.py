"""The llama.cpp server, as a process: `python serve.py FILE CONTEXT SLOTS chat|embedding`.

It reads its API key from the first line of standard input, prints its address, and exits when
standard input closes, so it cannot outlive the runner.
"""

import os
import signal
import sys


def main() -> None:
    import xllamacpp

    path, context, slots = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    params = xllamacpp.CommonParams()
    params.model.path = path
    params.n_ctx = context * slots
    params.n_parallel = slots
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [sys.stdin.readline().strip()]
    params.ui = False
    params.cache_ram_mib = 0  # Each slot keeps its last prompt; more only costs memory.
    params.verbosity = 1
    if sys.argv[4] == "embedding":
        params.embedding = True
        # An encoder reads a text in one pass, so the longest text must fit in one batch.
        params.n_batch = params.n_ubatch = context
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = min(cores, 16)
    server = xllamacpp.Server(params)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    print(server.listening_address, flush=True)
    sys.stdin.read()
    os._exit(0)  # The server's threads would keep the interpreter from ending.


if __name__ == "__main__":
    main()
