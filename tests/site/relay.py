"""A proxy in front of the site: slow, failing or silent on request, and with TLS if wanted."""

import http.client
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Relay(ThreadingHTTPServer):
    """`meddle(path, forward)` gives the reply: that of `forward()`, a status, or None."""

    request_queue_size = 64

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.site_port = self.host = None
        self._open = threading.Event()
        self.heal()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def hold(self, prefix):
        """Keep requests for such paths waiting, until `heal`."""
        self._open = opened = threading.Event()

        def meddle(path, forward):
            if path.startswith(prefix):
                opened.wait()
            return forward()

        self.meddle = meddle

    def fail(self, prefix, status):
        self.meddle = lambda path, forward: status if path.startswith(prefix) else forward()

    def heal(self):
        self.meddle = lambda path, forward: forward()
        self._open.set()

    def close(self):
        self.heal()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Browsers hang up as they please."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {**self.headers, "Host": self.server.host or self.headers["Host"]}

        def forward():
            line = http.client.HTTPConnection("127.0.0.1", self.server.site_port)
            with closing(line), suppress(ConnectionError):
                line.request(self.command, self.path, body, headers)
                reply = line.getresponse()
                return reply.status, reply.getheaders(), reply.read()
            return 502

        match self.server.meddle(self.path, forward):
            case int(status):
                self.send_error(status)
            case status, reply_headers, content:
                self.send_response_only(status)
                for header in reply_headers:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *_):
        pass
