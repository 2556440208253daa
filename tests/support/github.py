"""A loopback stand-in for the part of GitHub's API that holds a pull request's comments."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

WRITING, READING = "ghs_writes0123456789abcdef", "ghs_reads0123456789abcdef"


class GitHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.comments = f"http://127.0.0.1:{self.server_port}", []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def add(self, body, kind="User"):
        self.comments.append({"id": len(self.comments) + 1, "body": body, "user": {"login": kind, "type": kind}})
        return self.comments[-1]

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def _answer(self):
        url, comments = urlsplit(self.path), self.server.comments
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        allowed = (WRITING, READING) if self.command == "GET" else (WRITING,)
        is_list = url.path == "/repos/owner/app/issues/7/comments"
        one = re.fullmatch(r"/repos/owner/app/issues/comments/(\d+)", url.path)
        # A workflow's token is refused at /user, as it stands for no user.
        if self.headers["Authorization"].removeprefix("Bearer ") not in allowed or url.path == "/user":
            status, answer = 403, {"message": "Resource not accessible by integration"}
        elif is_list and self.command == "GET":
            query = dict(parse_qsl(url.query))
            size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
            status, answer = 200, comments[(page - 1) * size : page * size]
        elif is_list and self.command == "POST":
            status, answer = 201, self.server.add(sent["body"], "Bot")
        elif one and self.command == "PATCH":
            status, answer = 200, comments[int(one[1]) - 1]
            answer["body"] = sent["body"]
        else:
            status, answer = 404, {"message": "Not Found"}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST = do_PATCH = _answer

    def log_message(self, *_):
        pass
