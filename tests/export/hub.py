"""A stand-in for the Hugging Face Hub on loopback: the routes that its client uses to push.

It takes large files by Git LFS, and does not speak Xet.
"""

import base64
import hashlib
import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field

import flask
import yaml
from werkzeug.serving import WSGIRequestHandler, make_server

TOKEN, USER = "hf_standInTokenForTests", "someone"


@dataclass
class Repository:
    private: bool
    commits: list = field(default_factory=lambda: [{".gitattributes": b"*.parquet filter=lfs\n"}])

    @property
    def files(self):
        return self.commits[-1]

    @property
    def head(self):
        return f"{len(self.commits):040x}"


class Hub:
    def __init__(self):
        self.repositories, self.blobs, self.requests = {}, {}, []
        self.on_upload = lambda: None  # a reply from this takes the place of the usual one
        self.app = app = flask.Flask(__name__)
        app.before_request(self.check_token)
        name = "datasets/<owner>/<name>"
        app.get("/api/whoami-v2")(self.whoami)
        app.post("/api/repos/create")(self.create)
        app.post("/api/validate-yaml")(self.validate)
        app.get(f"/api/{name}")(self.info)
        app.get(f"/api/{name}/revision/main")(self.info)
        app.get(f"/api/{name}/tree/<revision>")(self.tree)
        app.get(f"/{name}/resolve/<revision>/<path:path>")(self.download)
        app.post(f"/api/{name}/preupload/main")(self.preupload)
        app.post(f"/{name}.git/info/lfs/objects/batch")(self.batch)
        app.put("/blobs/<oid>")(self.upload)
        app.post(f"/api/{name}/commit/main")(self.commit)

    @contextmanager
    def serving(self):
        server = make_server("127.0.0.1", 0, self.app, threaded=True, request_handler=_Quiet)
        self.url = f"http://127.0.0.1:{server.port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield self
        server.shutdown()

    def check_token(self):
        request = flask.request
        self.requests.append(f"{request.method} {request.path}")
        given = request.headers.get("Authorization")
        if given != f"Bearer {TOKEN}" and not request.path.startswith("/blobs/"):
            return {"error": f"Invalid credentials in Authorization header: {given}"}, 401
        return None

    def find(self, owner, name):
        if not (repository := self.repositories.get(f"{owner}/{name}")):
            flask.abort(flask.Response(status=404, headers={"X-Error-Code": "RepoNotFound"}))
        return repository

    def whoami(self):
        return {"name": USER, "type": "user"}

    def create(self):
        asked = flask.request.json
        name = f"{asked['organization']}/{asked['name']}"
        if asked["organization"] != USER or asked["type"] != "dataset":
            return {"error": "You don't have the rights to create a dataset there"}, 403
        if name in self.repositories:
            return {"error": "You already created this dataset repo"}, 409
        private = asked.get("private") or asked.get("visibility") == "private"
        self.repositories[name] = Repository(private)
        return {"url": f"{self.url}/datasets/{name}"}

    def validate(self):
        yaml.safe_load(flask.request.json["content"].split("---\n")[1])
        return {"errors": [], "warnings": []}

    def info(self, owner, name):
        repository = self.find(owner, name)
        return {"id": f"{owner}/{name}", "private": repository.private, "sha": repository.head}

    def tree(self, owner, name, revision):
        return [
            {"type": "file", "path": path, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
            for path, data in self.find(owner, name).commits[int(revision, 16) - 1].items()
        ]

    def download(self, owner, name, revision, path):
        data = self.find(owner, name).commits[int(revision, 16) - 1][path]
        return data, {"X-Repo-Commit": revision, "ETag": hashlib.sha1(data).hexdigest()}

    def preupload(self, owner, name):
        self.find(owner, name)
        paths = [file["path"] for file in flask.request.json["files"]]
        modes = ["lfs" if p.endswith((".parquet", ".tar", ".jpg")) else "regular" for p in paths]
        pairs = zip(paths, modes, strict=True)
        return {"files": [{"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in pairs]}

    def batch(self, owner, name):
        objects = flask.request.json["objects"]
        for one in objects:
            if one["oid"] not in self.blobs:
                one["actions"] = {"upload": {"href": f"{self.url}/blobs/{one['oid']}?sig=signed"}}
        return {"transfer": "basic", "objects": objects}

    def upload(self, oid):
        assert hashlib.sha256(flask.request.data).hexdigest() == oid
        if reply := self.on_upload():
            return reply
        self.blobs[oid] = flask.request.data
        return {}

    def commit(self, owner, name):
        repository = self.find(owner, name)
        header, *changes = map(json.loads, flask.request.data.splitlines())
        if header["value"].get("parentCommit", repository.head) != repository.head:
            return {"error": "A commit has happened since"}, 412
        files = dict(repository.files)
        for change in changes:
            value = change["value"]
            match change["key"]:
                case "file":
                    files[value["path"]] = base64.b64decode(value["content"])
                case "lfsFile":
                    files[value["path"]] = self.blobs[value["oid"]]
                case "deletedFile":
                    del files[value["path"]]
        repository.commits.append(files)
        url = f"{self.url}/datasets/{owner}/{name}/commit/{repository.head}"
        return {"commitUrl": url, "commitOid": repository.head}


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass
