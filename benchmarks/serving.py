"""`bayesift serve` beside a minimal FastAPI server around LightGBM with pandas, on loopback.

    python benchmarks/serving.py [TABLE TARGET]

Both run on the same Uvicorn, one process each, and take turns. The clients are raw sockets, so
that they take little of the machine.
"""

import asyncio
import json
import pickle
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
from timing import duration, gaussian_table, print_header, print_row

CLIENTS, TURNS, SECONDS = 32, 3, 2.5
PEER = """
import pickle, sys, pandas as pd, uvicorn
from fastapi import FastAPI
model, categories = pickle.load(open(sys.argv[1], "rb"))
app = FastAPI()

@app.post("/predict")
async def predict(rows: list[dict]):  # quicker than a plain def, which goes to a thread
    frame = pd.DataFrame(rows)
    return model.predict_proba(frame.astype(categories) if categories else frame).tolist()

uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), log_level="warning")
"""


def mixed_table():
    """5,000 rows of ten numbers and five categories."""
    X, y = gaussian_table(5000, 15, 2)
    table = pd.DataFrame(X.round(3)).add_prefix("x")
    for name in table.columns[10:]:
        table[name] = pd.qcut(table[name], 5, labels=list("abcde")).astype(str)
    return table.assign(kind=np.array(["no", "yes"])[y]), "kind"


def fit_both(table, target, folder):
    """To four fifths of the rows. Returns each one's log loss on the others."""
    from lightgbm import LGBMClassifier
    from sklearn.metrics import log_loss
    from sklearn.model_selection import train_test_split

    from bayesift import AutoBayes

    X, y = table.drop(columns=target), table[target]
    categories = dict.fromkeys(X.select_dtypes(exclude="number"), "category")
    train, test = train_test_split(np.arange(len(y)), test_size=0.2, stratify=y, random_state=0)
    model = AutoBayes().fit(table.iloc[train], target)
    model.save(folder / "model.bayes")
    coded = X.astype(categories)
    peer = LGBMClassifier(verbose=-1, n_jobs=1).fit(coded.iloc[train], y.iloc[train])
    (folder / "peer.pickle").write_bytes(pickle.dumps((peer, categories)))
    answers = model.predict_proba(X.iloc[test]), peer.predict_proba(coded.iloc[test])
    return [log_loss(y.iloc[test], each, labels=peer.classes_) for each in answers]


@contextmanager
def running(*arguments):
    """The port of a server that takes it as its last argument."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, *map(str, arguments), str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            time.sleep(3)  # bayesift's worker for files loads the model meanwhile
            yield port
        finally:
            process.terminate()


def request(path, body):
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


async def client(port, requests, is_done):
    """The seconds of each request on one connection; at least one is made."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    times = []
    while not times or not is_done():
        start = time.perf_counter()
        writer.write(requests[len(times) % len(requests)])
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0]))
        assert head.split()[1] == b"200", body
        times.append(time.perf_counter() - start)
    writer.close()
    return times


async def load(port, requests, clients, seconds=SECONDS):
    """Each request's seconds, and the requests a second."""
    start = time.perf_counter()
    each = (
        client(port, requests, lambda: time.perf_counter() > start + seconds)
        for _ in range(clients)
    )
    times = np.concatenate(await asyncio.gather(*each))
    return times, len(times) / (time.perf_counter() - start)


async def beside_upload(port, requests, content):
    upload = asyncio.create_task(
        client(port, [request("/predict/file?format=xlsx", content)], lambda: True)
    )
    return await client(port, requests, upload.done)


def compare(ports, requests, losses):
    first = {name: asyncio.run(load(port, requests, 1, 0))[0][0] for name, port in ports.items()}
    runs = {(name, clients): [] for name in ports for clients in (1, CLIENTS)}
    for name, clients in [*runs] * TURNS:
        runs[name, clients].append(asyncio.run(load(ports[name], requests, clients)))
    times = {key: np.concatenate([each for each, _ in turns]) for key, turns in runs.items()}
    rates = {key: np.median([rate for _, rate in turns]) for key, turns in runs.items()}
    many = f"{CLIENTS} clients"
    print_header(
        "Server",
        "Log loss",
        "First request",
        "Median",
        "Requests a second",
        f"The same, {many}",
        f"99th percentile, {many}",
    )
    for name, loss in zip(ports, losses, strict=True):
        print_row(
            name,
            f"{loss:.3f}",
            duration(first[name]),
            duration(np.median(times[name, 1])),
            *(f"{rates[name, clients]:,.0f}" for clients in (1, CLIENTS)),
            duration(np.quantile(times[name, CLIENTS], 0.99)),
        )
    ours, peer = ports
    one, all_ = (rates[ours, clients] / rates[peer, clients] for clients in (1, CLIENTS))
    print(f"\nbayesift answers {one:.1f} times as many for one client, and {all_:.1f} for {many}.")


def main():
    from bayesift import read_table

    table, target = (
        (read_table(sys.argv[1]).to_pandas(), sys.argv[2]) if sys.argv[1:] else mixed_table()
    )
    X = table.drop(columns=target)
    rows = json.loads(X.dropna().head(500).to_json(orient="records"))
    requests = [request("/predict", json.dumps([row]).encode()) for row in rows]
    with tempfile.TemporaryDirectory() as name:
        losses = fit_both(table, target, folder := Path(name))
        with (
            running("-m", "bayesift", "serve", folder / "model.bayes", "--port") as ours,
            running("-c", PEER, folder / "peer.pickle") as peer,
        ):
            compare({"bayesift, auto": ours, "FastAPI, pandas, LightGBM": peer}, requests, losses)
            content = X.sample(200_000, replace=True, random_state=0).to_csv(index=False).encode()
            times = asyncio.run(beside_upload(ours, requests, content))
    print(
        f"While {len(content) / 1e6:.0f} MB of CSV become xlsx, one row takes "
        f"{duration(np.median(times))} at the median and {duration(max(times))} at most."
    )


if __name__ == "__main__":
    main()
