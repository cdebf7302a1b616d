"""Time embedding through a slow endpoint, against a script that sends one batch after another."""

import argparse
import json
import threading
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from bench import output
from bench.config import scratch
from bench.measure import unskew

BATCH = 32
SECONDS_A_REQUEST = 0.1
VECTOR = json.dumps([round(1 / column, 8) for column in range(1, 385)])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        time.sleep(SECONDS_A_REQUEST)
        items = ",".join(f'{{"index":{index},"embedding":{VECTOR}}}' for index in range(len(texts)))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f'{{"data":[{items}]}}'.encode())

    def log_message(self, *_: object) -> None:
        """Says nothing of each request."""


class Server(ThreadingHTTPServer):
    request_queue_size = 64


def one_after_another(port: int, texts: list[str]) -> float:
    start = time.perf_counter()
    for first in range(0, len(texts), BATCH):
        connection = HTTPConnection("127.0.0.1", port)
        connection.request("POST", "/v1/embeddings", json.dumps({"input": texts[first : first + BATCH]}))
        json.load(connection.getresponse())
        connection.close()
    return time.perf_counter() - start


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--texts", type=int, default=10_000, help="default: %(default)s")


def run(args: argparse.Namespace) -> int:
    texts = [f"This is text number {number}." for number in range(args.texts)]
    with Server(("127.0.0.1", 0), Handler) as server, scratch() as folder:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        (folder / "texts.txt").write_text("\n".join(texts), encoding="utf-8")
        model = f"http://127.0.0.1:{server.server_port}/v1#slow"
        ours = unskew("embed", folder / "texts.txt", "--model", model, folder / "e.parquet", threads=args.threads)
        theirs = one_after_another(server.server_port, texts)
        server.shutdown()
    figures = [f"{len(texts):,}", output.seconds(ours.seconds), output.seconds(theirs), f"{ours.seconds / theirs:.2f}"]
    output.table(("Texts", "unskew", "One batch after another", "Ratio"), [figures])
    return 0
