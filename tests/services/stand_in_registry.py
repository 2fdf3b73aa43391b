"""The few calls of Confluent's schema registry that feedrank makes, with logins, TLS, GUIDs and faults.

The tests that need none of those run on a real registry too, which keeps this one honest.
"""

import json
import ssl
import threading
import uuid
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from tests.services.process import HOST


def guid_of(schema_id):
    return uuid.UUID(int=schema_id << 64)


class StandInRegistry(ThreadingHTTPServer):
    def __init__(self, login=None, certificates=None):
        """`login` is `user:password`. With `certificates`, it wants the client's too."""
        super().__init__((HOST, 0), _Handler)
        self.schemas, self.subjects, self.calls = [], {}, []
        self.login = login
        self.fault = None  # a status and a body, for every call
        self.registration_fault = None  # the same, only for new schemas
        self.url = f"{'https' if certificates else 'http'}://{HOST}:{self.server_port}"
        if certificates:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificates.authority)
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_cert_chain(certificates.server, certificates.server_key)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, path, schema):
        numbers = range(1, len(self.schemas) + 1)
        match path:
            case ["schemas", "types"]:
                return 200, ["JSON", "PROTOBUF", "AVRO"]
            case ["schemas", "ids" | "guids", wanted]:
                found = [each for each in numbers if wanted in (str(each), str(guid_of(each)))]
                return (200, self.schemas[found[0] - 1]) if found else _missing(40403)
            case ["subjects", subject, "versions"]:
                return self.registration_fault or self._register(subject, schema)
            case ["subjects", subject, *_] if subject not in self.subjects:
                return _missing(40401)
            case ["subjects", subject, "versions", version]:
                return self._version(subject, int(version))
            case ["subjects", subject] if schema in self.subjects[subject]:
                return self._version(subject, self.subjects[subject].index(schema) + 1)
            case ["subjects", _]:
                return _missing(40403)
        return _missing(404)

    def _register(self, subject, schema):
        for known in (self.schemas, self.subjects.setdefault(subject, [])):
            if schema not in known:
                known.append(schema)
        return 200, {"id": self.schemas.index(schema) + 1}

    def _version(self, subject, version):
        if version > len(self.subjects[subject]):
            return _missing(40402)
        schema = self.subjects[subject][version - 1]
        return 200, {"subject": subject, "version": version, "id": self.schemas.index(schema) + 1, **schema}


def _missing(code):
    return 404, {"error_code": code, "message": "not found"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = [unquote(step) for step in urlsplit(self.path).path.split("/")[1:]]
        server.calls.append(path)
        given = self.headers.get("Authorization")
        if server.login and given != f"Basic {b64encode(server.login.encode()).decode()}":
            status, answer = 401, {"error_code": 401, "message": f"Unauthorized: {given}"}
        else:
            status, answer = server.fault or server.answer(path, body and json.loads(body))
        data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        pass
