"""A real proxy, or a TLS server, on loopback. Whatever host is asked for, it leads to one port."""

import asyncio
import re
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace


@contextmanager
def relay(port=None, tls=None):
    """It records each request's head. With no port it answers 502, as for a host out of reach."""
    requests = []

    async def pipe(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def serve(reader, writer):
        with suppress(OSError, asyncio.IncompleteReadError):
            requests.append((head := await reader.readuntil(b"\r\n\r\n")).decode())
            if port is None:
                writer.write(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")
            else:
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
                if head.startswith(b"CONNECT"):
                    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    far_writer.write(re.sub(rb"^(\w+) http://[^/]+", rb"\1 ", head))
                await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))
        writer.close()

    async def run():
        async with await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls) as server:
            state.port, state.loop = server.sockets[0].getsockname()[1], asyncio.get_running_loop()
            state.address = f"127.0.0.1:{state.port}"
            started.set()
            await stop.wait()

    state, started, stop = SimpleNamespace(requests=requests), threading.Event(), asyncio.Event()
    threading.Thread(target=lambda: asyncio.run(run()), daemon=True).start()
    started.wait()
    try:
        yield state
    finally:
        state.loop.call_soon_threadsafe(stop.set)


def campus(proxy):
    """The settings of a network where everything is to go through a proxy."""
    url = f"http://{proxy.address}"
    settings = {"http_proxy": url, "https_proxy": url, "all_proxy": url, "no_proxy": ".campus.test"}
    return settings | {name.upper(): value for name, value in settings.items()}
