"""Starts real S3 and Valkey servers on loopback, with dummy credentials."""

import contextlib
import itertools
import os
import signal
import socket
import subprocess

import environments
from harness import Process, wait_until

KEY, SECRET = "GK" + "0123456789ab" * 2, "5ec2e7" * 10 + "0000"  # Garage wants these forms
PASSWORD = "hunter2/+="
BUCKET = "kernels"
VERSITYGW = "1.8.0"


def without_the_machines_settings(env):
    """No test may find this machine's own credentials or metadata service, or reach beyond loopback.

    Go uses no proxy for loopback. So a proxy that nobody listens on stops every other request, before its DNS query.
    """
    kept = {name: value for name, value in env.items() if not name.startswith("AWS_") and "PROXY" not in name.upper()}
    nowhere = f"http://127.0.0.1:{free_port()}"
    return {**kept, "AWS_EC2_METADATA_DISABLED": "true", "HTTP_PROXY": nowhere, "HTTPS_PROXY": nowhere}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _program(name):
    return environments.prefix("servers") / "bin" / name


class Server:
    def __init__(self, directory):
        self.directory, self.port, self._stores = directory, free_port(), itertools.count()
        directory.mkdir(parents=True, exist_ok=True)

    def _start(self, *command, **variables):
        env = {"HOME": str(self.directory), **variables}
        self.process = Process(command, cwd=self.directory, env=env)
        wait_until(self._listens)

    def _listens(self):
        assert self.process.popen.poll() is None, self.process.stdout + self.process.stderr
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    @contextlib.contextmanager
    def frozen(self):
        """It takes connections, and never answers."""
        os.kill(self.process.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self.process.pid, signal.SIGCONT)

    def close(self):
        self.process.kill()


class Valkey(Server):
    failure = b"-TRYAGAIN busy\r\n"

    def __init__(self, directory, *options):
        super().__init__(directory)
        usual = [
            "--bind",
            "127.0.0.1",
            "--port",
            self.port,
            "--save",
            "",
            "--requirepass",
            PASSWORD,
            "--databases",
            256,
        ]
        self._start(_program("valkey-server"), *usual, *options)

    def new_store(self, port=None):
        """The variables that name an empty store, by way of another port if one is given."""
        return {"JITONCE_STORE": f"valkey://:{PASSWORD}@127.0.0.1:{port or self.port}/{next(self._stores)}"}

    def ask(self, *command):
        words = [_program("valkey-cli"), "-h", "127.0.0.1", "-p", self.port, *command]
        return Process(words, env={"REDISCLI_AUTH": PASSWORD}).wait().stdout


class S3(Server):
    _slow_down = b"<Error><Code>SlowDown</Code></Error>"
    failure = b"HTTP/1.1 503 Slow Down\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%b" % (
        len(_slow_down),
        _slow_down,
    )

    def new_store(self, port=None):
        return {
            "JITONCE_STORE": f"s3://{BUCKET}/a team/{next(self._stores)}",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port or self.port}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }

    def put(self, path, body=""):
        """Report whether a signed PUT succeeded."""
        signing = [
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-u",
            f"{KEY}:{SECRET}",
            "-H",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
        ]
        request = ["-X", "PUT", "--data-binary", body, f"http://127.0.0.1:{self.port}/{path}"]
        return Process(["curl", "-sf", "--noproxy", "*", *signing, *request]).wait(None).status == 0


class MinIO(S3):
    def __init__(self, directory):
        super().__init__(directory)
        quiet = {f"MINIO_{name}": "off" for name in ("UPDATE", "BROWSER", "CALLHOME_ENABLE")}
        command = [_program("minio"), "server", "--address", f"127.0.0.1:{self.port}", "data"]
        self._start(*command, MINIO_ROOT_USER=KEY, MINIO_ROOT_PASSWORD=SECRET, **quiet)
        wait_until(lambda: self.put(BUCKET))


class Versitygw(S3):
    """It takes three minutes of CPU to install, so only long tests use it."""

    def __init__(self, directory):
        super().__init__(directory)
        program = environments.ROOT / f"versitygw-{VERSITYGW}/versitygw"
        if not program.exists():
            install = ["go", "install", f"github.com/versity/versitygw/cmd/versitygw@v{VERSITYGW}"]
            subprocess.run(install, env={**os.environ, "GOBIN": str(program.parent)}, check=True)
        (directory / "data" / BUCKET).mkdir(parents=True)
        login = ["--access", KEY, "--secret", SECRET]
        self._start(program, "--port", f"127.0.0.1:{self.port}", *login, "--quiet", "posix", directory / "data")


class Garage(S3):
    """It ignores If-None-Match."""

    def __init__(self, directory):
        super().__init__(directory)
        (directory / "garage.toml").write_text(f"""
            metadata_dir = "meta"
            data_dir = "data"
            replication_factor = 1
            rpc_bind_addr = "127.0.0.1:{(rpc := free_port())}"
            rpc_public_addr = "127.0.0.1:{rpc}"
            rpc_secret = "{SECRET}"
            s3_api = {{ s3_region = "us-east-1", api_bind_addr = "127.0.0.1:{self.port}" }}
        """)
        garage = [_program("garage"), "-c", "garage.toml"]
        self._start(*garage, "server")

        def tell(*command):
            return Process([*garage, *command], cwd=directory).wait().stdout

        tell("layout", "assign", "-z", "zone", "-c", "1G", tell("node", "id", "-q")[:16])
        tell("layout", "apply", "--version", 1)
        tell("key", "import", "--yes", KEY, SECRET)
        tell("bucket", "create", BUCKET)
        tell("bucket", "allow", "--read", "--write", "--key", KEY, BUCKET)


KINDS = {"valkey": Valkey, "minio": MinIO, "versitygw": Versitygw, "garage": Garage}
