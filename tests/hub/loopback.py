"""A small stand-in for the Hub on the loopback address. tests/conftest.py starts it, and offers it as `hub`."""

import base64
import hashlib
import json
import os
import re
import tempfile
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit
from uuid import uuid4

import yaml

USER, TOKEN = "ida", "hf_loopback"


@dataclass
class Repo:
    private: bool
    commits: list[dict[str, bytes]] = field(default_factory=lambda: [{}])
    uid: str = field(default_factory=lambda: uuid4().hex)

    @property
    def files(self):
        return self.commits[-1]

    @property
    def card(self):
        return self.files["README.md"].decode()

    def at(self, revision):
        """Return the id and the files of a commit, or of the last one for any other name."""
        commits = {f"{self.uid}{number:08x}": files for number, files in enumerate(self.commits)}
        sha = revision if revision in commits else max(commits)
        return sha, commits[sha]


def metadata_errors(card):
    """Return what the Hub would refuse in a card's data set ids."""
    metadata = yaml.safe_load(card.split("---\n")[1]) if card.startswith("---\n") else {}
    results = [result for model in metadata.get("model-index", []) for result in model["results"]]
    ids = [*metadata.get("datasets", []), *(result["dataset"]["type"] for result in results)]
    return [f"{name!r} is no data set id" for name in ids if not re.fullmatch(r"(?a)(?:[\w-]+/)?[\w.-]+", name)]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if path.startswith("/large/"):
            hub.large[path.removeprefix("/large/")] = body
            return self.send({})
        is_known = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        if path == "/api/validate-yaml":
            errors = metadata_errors(json.loads(body)["content"])
            return self.send({"errors": [{"message": error} for error in errors]}, 400 if errors else 200)
        if self.command == "POST" and not is_known:
            return self.send({"error": "Invalid credentials"}, 401)
        if path == "/api/repos/create":
            asked = json.loads(body)
            name = f"{asked['organization'] or USER}/{asked['name']}"
            if name not in hub.repos and not name.startswith(f"{USER}/"):
                return self.send({"error": "You may not create a model in this namespace"}, 403)
            is_private = asked.get("private") or asked.get("visibility") == "private"  # older clients send the first
            hub.repos.setdefault(name, Repo(bool(is_private)))
            return self.send({"url": f"{hub.url}/{name}"})
        found = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+?)(?:\.git)?(?:/([^/]+)(?:/(.*))?)?", path)
        repo = found and hub.repos.get(found[1])
        if not repo or (repo.private and not is_known):
            return self.send({"error": "Repository not found"}, 404, {"X-Error-Code": "RepoNotFound"})
        return self.answer_for(repo, *found.groups(), body)

    def answer_for(self, repo, name, action, rest, body):
        hub = self.server
        sha, files = repo.at((rest or "").partition("/")[0])
        match action:
            case None | "revision":
                siblings = [{"rfilename": path} for path in files]
                self.send({"id": name, "sha": sha, "private": repo.private, "siblings": siblings})
            case "auth-check":
                self.send({}, 200 if name.startswith(f"{USER}/") else 403)
            case "tree" if "/" not in rest:
                sizes = {path: len(content) for path, content in files.items()}
                self.send([{"type": "file", "path": path, "size": size, "oid": "0"} for path, size in sizes.items()])
            case "resolve" if (content := files.get(rest.partition("/")[2])) is not None:
                self.send(content, 200, {"ETag": hashlib.sha1(content).hexdigest(), "X-Repo-Commit": sha})
            case "preupload":
                paths = [file["path"] for file in json.loads(body)["files"]]
                modes = {path: "lfs" if path.endswith((".safetensors", ".bin")) else "regular" for path in paths}
                self.send({"files": [{"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in modes.items()]})
            case "info":
                objects = json.loads(body)["objects"]
                for upload in objects:
                    upload["actions"] = {"upload": {"href": f"{hub.url}/large/{upload['oid']}"}}
                self.send({"objects": objects})
            case "commit" if name in hub.full:
                self.send({"error": "Storage limit reached"}, 403)
            case "commit":
                files = dict(files)
                for line in map(json.loads, body.splitlines()[1:]):
                    file, is_small = line["value"], line["key"] == "file"
                    if line["key"] == "deletedFile":
                        del files[file["path"]]
                    else:
                        files[file["path"]] = base64.b64decode(file["content"]) if is_small else hub.large[file["oid"]]
                repo.commits.append(files)
                sha, _ = repo.at("main")
                self.send({"commitUrl": f"{hub.url}/{name}/commit/{sha}", "commitOid": sha})
            case _:
                self.send({"error": "Not found"}, 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha})

    def send(self, content, status=200, headers=()):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for header in {"Content-Length": len(content), **dict(headers)}.items():
            self.send_header(*header)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = answer


class LoopbackHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.large = {}, {}
        self.full = set()  # repositories that refuse commits

    def add(self, name, private=False, **files):
        self.repos[name] = Repo(private, [files])

    def clear(self):
        self.repos, self.large, self.full = {}, {}, set()

    def start(self):
        """Serve in a thread, and point the Hub's client here, in this process and its children."""
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        self.home = tempfile.TemporaryDirectory(prefix="hf-home-", ignore_cleanup_errors=True)
        for key in [key for key in os.environ if re.match(r"HF_|HUGGING|TRANSFORMERS_", key)]:
            del os.environ[key]
        os.environ.update(HF_ENDPOINT=self.url, HF_HOME=self.home.name, HF_TOKEN=TOKEN)
        os.environ.update(HF_HUB_DISABLE_XET="1", HF_HUB_DISABLE_TELEMETRY="1", HF_UPDATE_DOWNLOAD_COUNTS="0")
        for key in ("no_proxy", "NO_PROXY"):
            os.environ[key] = ",".join(filter(None, [os.environ.get(key), "127.0.0.1"]))

    def stop(self):
        self.shutdown()
        self.server_close()
        self.home.cleanup()
