"""A client's settings as a gRPC channel and headers."""

import os
from pathlib import Path
from urllib.parse import urlsplit

import grpc

_OPTIONS = [
    ("grpc.max_receive_message_length", 256 << 20),
    # A watch can be silent for hours, so only pings tell a slow job from a dead peer.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
    # By default the pause between attempts grows to two minutes, and other channels inherit it.
    ("grpc.initial_reconnect_backoff_ms", 250),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
]


def open_channel(url: str, tls_ca: str | os.PathLike[str] | None) -> grpc.Channel:
    parts = urlsplit(url if "://" in url else f"{'http' if tls_ca is None else 'https'}://{url}")
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or parts.path.strip("/"):
        raise ValueError("the coordinator's URL is not valid; give http://HOST:PORT or https://HOST:PORT")
    if parts.scheme == "http":
        if tls_ca is not None:
            raise ValueError("a certificate authority was given, so the URL must start with https://")
        return grpc.insecure_channel(_target(parts.hostname, parts.port or 80), _OPTIONS)
    authority = None if tls_ca is None else Path(tls_ca).read_bytes()
    if authority is not None and b"-----BEGIN CERTIFICATE-----" not in authority:
        raise ValueError(f"{tls_ca} holds no certificate in PEM")
    credentials = grpc.ssl_channel_credentials(authority)
    return grpc.secure_channel(_target(parts.hostname, parts.port or 443), credentials, _OPTIONS)


def _target(host: str, port: int) -> str:
    return f"dns:///[{host}]:{port}" if ":" in host else f"dns:///{host}:{port}"


def headers(token: str | None, trace_parent: str | None) -> tuple[tuple[str, str], ...]:
    wanted = {"authorization": token and f"Bearer {token.strip()}", "traceparent": trace_parent}
    given = tuple((name, value) for name, value in wanted.items() if value)
    for name, value in given:
        # gRPC's own refusal could quote the token.
        if not (value.isascii() and value.isprintable()):
            raise ValueError(f"the {name} header is not valid; it must be one line of ASCII")
    return given
