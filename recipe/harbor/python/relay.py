"""Gives a command that has no network a loopback HTTP address that forwards to the driver.

    relay.py SPOOL_DIR COMMAND...

Request N is written to the named pipe SPOOL_DIR/N.request, and its reply is read from
SPOOL_DIR/N.reply. The driver serves both by running commands. $LORIMER_RELAY holds the address.
"""

import base64
import contextlib
import itertools
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

spool_dir, *command = sys.argv[1:]
request_indexes = itertools.count()


def ensure_fifo(name):
    path = os.path.join(spool_dir, name)
    with contextlib.suppress(FileExistsError):
        os.mkfifo(path)
    return path


class RelayHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        index = next(request_indexes)
        reply_path = ensure_fifo(f"{index}.reply")
        with open(ensure_fifo(f"{index}.request"), "w") as request_pipe:
            request = {
                "path": self.path,
                "authorization": self.headers.get("authorization", ""),
                "body": base64.b64encode(body).decode(),
            }
            request_pipe.write(json.dumps(request))
        with open(reply_path, "rb") as reply_pipe:
            reply = json.load(reply_pipe)
        body = reply["body"].encode()
        self.send_response(reply["status"])
        self.send_header("content-type", reply["type"])
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), RelayHandler)
server.block_on_close = False
threading.Thread(target=server.serve_forever, daemon=True).start()
address = f"http://127.0.0.1:{server.server_port}"
no_proxy = ",".join(filter(None, [os.environ.get("no_proxy"), "127.0.0.1"]))
env = {**os.environ, "LORIMER_RELAY": address, "no_proxy": no_proxy}
sys.exit(subprocess.call(command, env=env))
