"""A real MinIO on loopback, with one bucket."""

import atexit
import secrets
import shutil
import socket
from collections.abc import Iterator
from http.client import HTTPConnection
from pathlib import Path

import boto3
from botocore.config import Config
from processes import Process, until

BUCKET = "checks"


def tool(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise FileNotFoundError(f"{name} is not on PATH")
    return path


def free_port() -> int:
    """A port that Linux gives, until the checks end, only to a server that asks for it by number."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    atexit.register(reservation.close)
    return int(reservation.getsockname()[1])


def url(key: str) -> str:
    return f"s3://{BUCKET}/{key}"


class Bucket:
    def __init__(self, folder: Path) -> None:
        self.port, self.access_key, self.secret_key = free_port(), secrets.token_hex(8), secrets.token_hex(16)
        env = {
            "MINIO_ROOT_USER": self.access_key,
            "MINIO_ROOT_PASSWORD": self.secret_key,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }
        self._data = folder / "data"
        self._server = Process(
            folder, [tool("minio"), "server", "--address", f"127.0.0.1:{self.port}", self._data], env
        )
        try:
            self._client = boto3.client(
                "s3",
                endpoint_url=f"http://127.0.0.1:{self.port}",
                aws_access_key_id=self.access_key,
                aws_secret_access_key=self.secret_key,
                region_name="us-east-1",
                config=Config(proxies={}, defaults_mode="legacy"),
            )
            until(self._is_ready, "MinIO to start")
            self._client.create_bucket(Bucket=BUCKET)
        except BaseException:
            self.close()
            raise

    def _is_ready(self) -> bool:
        assert self._server.is_alive(), self._server.log.read_text()
        connection = HTTPConnection("127.0.0.1", self.port, timeout=5)
        try:
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()

    def close(self) -> None:
        self._server.kill()
        shutil.rmtree(self._data, ignore_errors=True)

    def env(self, port: int | None = None) -> dict[str, str]:
        """What a process needs to reach the bucket, directly or through a proxy on `port`."""
        return {
            "AWS_ENDPOINT": f"http://127.0.0.1:{port or self.port}",
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "AWS_REGION": "us-east-1",
        }

    def put(self, key: str, content: bytes) -> None:
        self._client.put_object(Bucket=BUCKET, Key=key, Body=content)

    def get(self, key: str) -> bytes:
        return bytes(self._client.get_object(Bucket=BUCKET, Key=key)["Body"].read())

    def size(self, key: str) -> int:
        return int(self._client.head_object(Bucket=BUCKET, Key=key)["ContentLength"])

    def remove(self, key: str) -> None:
        self._client.delete_object(Bucket=BUCKET, Key=key)

    def keys(self, prefix: str) -> list[str]:
        pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=prefix)
        return [entry["Key"] for page in pages for entry in page.get("Contents", [])]

    def pending_uploads(self) -> list[str]:
        return [upload["Key"] for upload in self._client.list_multipart_uploads(Bucket=BUCKET).get("Uploads", [])]

    def drain(self, folder: str) -> Iterator[tuple[str, bytes]]:
        """Like `files`, for a folder too large to hold or keep: each file is removed as it is read."""
        for key in self.keys(f"{folder}/"):
            yield key.removeprefix(f"{folder}/"), self.get(key)
            self.remove(key)

    def files(self, folder: str) -> dict[str, bytes]:
        """Everything under a folder, by its name in the folder."""
        return {key.removeprefix(f"{folder}/"): self.get(key) for key in self.keys(f"{folder}/")}
