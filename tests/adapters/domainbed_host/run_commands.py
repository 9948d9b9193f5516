"""Run ``python -m`` commands in forks of one process, which saves the imports, and with no network.

The commands come as JSON: the variables and the words of each. Each one's output goes to ``NUMBER.txt``,
and one that asks for confirmation is told no.
"""

import io
import json
import multiprocessing
import os
import runpy
import sys
import types


def refuse_network(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect", "urllib.Request"):
        raise OSError("the test has no network")


def refuse_download(url, *_, **__):
    sys.exit(f"would download {url}")


def run(number, variables, words):
    os.environ.update(variables)
    log = os.open(f"{number}.txt", os.O_WRONLY | os.O_CREAT)
    os.dup2(log, 1), os.dup2(log, 2)
    sys.argv, sys.stdin = words, io.StringIO("no\n")
    runpy.run_module(words[0], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    sys.addaudithook(refuse_network)
    sys.modules["gdown"] = types.SimpleNamespace(download=refuse_download)
    sys.path[0] = os.getcwd()  # noqa: PTH109 (as under python -m)
    import torch._dynamo  # noqa: F401 (every optimiser would import it)
    from domainbed import algorithms, command_launchers, datasets  # noqa: F401

    datasets.MultipleDomainDataset.N_WORKERS = 0
    for number, command in enumerate(json.loads(sys.argv[1])):
        process = multiprocessing.get_context("fork").Process(target=run, args=(number, *command))
        process.start()
        process.join()
        print(process.exitcode, flush=True)
