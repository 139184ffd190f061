"""Real servers on loopback, started from the folder of programs that FORENSICS_SERVICES names."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import httpx

NOBODY = 65534


def wait_for(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return result


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


class Service:
    def __init__(self):
        self.prefix = Path(os.environ.get("FORENSICS_SERVICES", ""))
        assert (self.prefix / "bin/weed").exists(), "set FORENSICS_SERVICES, or run .ci/fleet.sh"
        self.folder = Path(tempfile.mkdtemp(prefix="forensics-service-"))
        self.process = None

    def launch(self, command, ready, **options):
        log = self.folder / "output.txt"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                list(map(str, command)), stdout=output, stderr=output, cwd=self.folder, **options
            )

        def up():
            assert self.process.poll() is None, log.read_text()[-3000:]
            with contextlib.suppress(httpx.HTTPError):
                return ready()

        wait_for(up, type(self).__name__)

    def kill(self):
        if self.process:
            self.process.send_signal(signal.SIGKILL)
            self.process.wait()

    def remove(self):
        self.kill()
        shutil.rmtree(self.folder)


class OpenSearch(Service):
    def __init__(self):
        super().__init__()
        self.port, self.transport = free_ports(2)
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{self.port}", timeout=60, trust_env=False)
        self.home = self.folder / "home"  # it writes beside its programs, and refuses to run as root
        shutil.copytree(self.prefix / "libexec/opensearch", self.home)
        self.user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.getuid() == 0 else {}
        (self.home / "plugins").mkdir(exist_ok=True)
        for path in [self.folder, *self.folder.rglob("*")] if self.user else ():
            os.chown(path, NOBODY, NOBODY)

    def start(self):
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": self.port,
            "transport.port": self.transport,
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        environment = {
            "PATH": os.environ["PATH"],
            "OPENSEARCH_JAVA_HOME": str(self.prefix / "lib/jvm"),
            "OPENSEARCH_JAVA_OPTS": "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1",
            "OPENSEARCH_TMPDIR": str(self.folder),
        }
        self.launch(
            [self.home / "bin/opensearch", *(f"-E{name}={value}" for name, value in settings.items())],
            lambda: self.http.get("/_cluster/health?wait_for_status=yellow&timeout=1s").is_success,
            env=environment,
            **self.user,
        )

    def url(self, prefix):
        return f"opensearch://127.0.0.1:{self.port}/{prefix}"

    def search(self, index, **body):
        self.http.post(f"/{index}/_refresh").raise_for_status()
        response = self.http.post(f"/{index}/_search", json={"track_total_hits": True, **body})
        return response.raise_for_status().json()

    def documents(self, index):
        return [hit["_source"] for hit in self.search(index, size=10_000)["hits"]["hits"]]


class Seaweed(Service):
    KEY, SECRET = "test-key", "test-secret"

    def start(self):
        names = [
            f"{server}.port{kind}" for server in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
        ]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        identity = {"name": "test", "credentials": [{"accessKey": self.KEY, "secretKey": self.SECRET}]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity | {"actions": ["Admin"]}]}))
        options = ports | {
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "s3.ip.bind": "127.0.0.1",
            "dir": self.folder,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 64,
            "s3.config": self.folder / "s3.json",
            "s3.port.iceberg": 0,
            "s3.localSocket": self.folder / "s3.sock",
            "filer.localSocket": self.folder / "filer.sock",
        }
        self.launch(
            [
                self.prefix / "bin/weed",
                "server",
                "-s3",
                *(f"-{name}={value}" for name, value in options.items()),
            ],
            lambda: httpx.get(self.endpoint, trust_env=False).status_code == 403,
        )
