"""How an agent reaches a server: credentials, regions, proxies and certificates. And where secrets must not show."""

import json
import ssl
import subprocess
from pathlib import Path

import pytest
import servers
from harness import FETCH, REPOSITORY, files_under, wait_until
from proxy import Proxy

NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}


def shares(cluster, **env):
    assert [cluster.run(*FETCH, "k", node=node, env=env).warnings for node in "ab"] == [[], []]
    return cluster.take_builds() == ["k"]


def http(status, body=b"", header=b""):
    return b"HTTP/1.1 %d X\r\n%bConnection: close\r\nContent-Length: %d\r\n\r\n%b" % (status, header, len(body), body)


def test_a_profile_gives_the_keys_and_the_endpoint(cluster, started, use):
    use(started("minio"))
    (cluster.home / ".aws").mkdir()
    (cluster.home / ".aws/config").write_text(f"[profile lab]\nendpoint_url = {cluster.env['AWS_ENDPOINT_URL']}\n")
    (cluster.work / "keys").write_text(
        f"[lab]\naws_access_key_id = {servers.KEY}\naws_secret_access_key = {servers.SECRET}\n"
    )
    assert shares(cluster, **NO_KEYS, AWS_ENDPOINT_URL=None, AWS_PROFILE="lab", AWS_SHARED_CREDENTIALS_FILE="keys")


@pytest.mark.parametrize("action", ["AssumeRoleWithWebIdentity", "AssumeRole"])
def test_a_role_is_assumed_at_the_same_endpoint(cluster, started, use, action):
    keys = f"""<{action}Response><{action}Result><Credentials>
        <AccessKeyId>{servers.KEY}</AccessKeyId><SecretAccessKey>{servers.SECRET}</SecretAccessKey>
        <SessionToken></SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration>
        </Credentials></{action}Result></{action}Response>"""
    use(started("minio"), answer=lambda request: request.startswith(b"POST / ") and http(200, keys.encode()))
    role = "arn:aws:iam::000000000000:role/job"
    (cluster.work / "token").write_text("dummy")
    (cluster.work / "config").write_text(
        f"[default]\nrole_arn = {role}\nsource_profile = me\n"
        "[profile me]\naws_access_key_id = dummy\naws_secret_access_key = dummy\n"
    )
    by_token = {"AWS_ROLE_ARN": role, "AWS_WEB_IDENTITY_TOKEN_FILE": "token"}
    assert shares(cluster, **NO_KEYS, **({"AWS_CONFIG_FILE": "config"} if action == "AssumeRole" else by_token))


@pytest.mark.parametrize("chatter", ["", "echo Logging in;"])
def test_a_credential_process_has_the_jobs_variables_and_its_output_is_never_shown(cluster, started, use, chatter):
    use(started("minio"))
    (cluster.work / "config").write_text(f"[default]\ncredential_process = {chatter} printenv KEYS\n")
    keys = json.dumps({"Version": 1, "AccessKeyId": servers.KEY, "SecretAccessKey": servers.SECRET})
    job = cluster.run(*FETCH, "k", env={**NO_KEYS, "AWS_CONFIG_FILE": "config", "KEYS": keys})
    assert ["credential_process failed" in warning for warning in job.warnings] == [True] * bool(chatter)
    assert servers.SECRET not in job.stderr


def test_a_server_may_rewrite_accept_encoding(cluster, started, use):
    heads = []
    use(started("minio"), answer=lambda request: heads.append(request))
    assert shares(cluster)
    assert any(b"SignedHeaders=" in head and b"Accept-Encoding: identity" in head for head in heads)
    assert not any(b"accept-encoding;" in head for head in heads)


def test_a_public_bucket_is_read_without_credentials(cluster, started, use):
    use(server := started("minio"))
    rule = {"Effect": "Allow", "Principal": "*", "Action": ["s3:GetObject", "s3:ListBucket"]}
    policy = {
        "Version": "2012-10-17",
        "Statement": [{**rule, "Resource": ["arn:aws:s3:::open", "arn:aws:s3:::open/*"]}],
    }
    assert server.put("open") and server.put("open?policy=", json.dumps(policy))
    cluster.run("--store", "s3://open", *FETCH, "k")
    job = cluster.run("--store", cluster.store, "--read-store", "s3://open", *FETCH, "k", node="b", env=NO_KEYS)
    assert (job.warnings, cluster.take_builds()) == ([], ["k"])


def test_a_bucket_is_followed_to_its_region(cluster, started, use):
    moved = http(301, b"<Error><Code>PermanentRedirect</Code></Error>", b"x-amz-bucket-region: eu-north-1\r\n")
    proxy = use(
        started("minio"), answer=lambda request: b"/eu-north-1/" not in request and b"AWS4-" in request and moved
    )
    assert shares(cluster)
    assert proxy.requests


def test_s3_is_reached_through_a_proxy(cluster, started, use):
    proxy = use(started("minio"), delay=0)
    assert shares(cluster, AWS_ENDPOINT_URL="http://s3.invalid", HTTP_PROXY=f"http://127.0.0.1:{proxy.port}")


@pytest.mark.parametrize(
    ("kind", "variable"), [("minio", "AWS_CA_BUNDLE"), ("minio", "SSL_CERT_FILE"), ("valkey", "SSL_CERT_FILE")]
)
def test_tls_by_host_name_with_a_private_authority(cluster, started, closing, kind, variable):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
    name = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    cluster.run_plain("openssl", "req", "-x509", *key, *name, "-out", "authority.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cluster.work / "authority.pem", cluster.work / "key.pem")
    server = started(kind)
    for name, value in server.new_store(closing(Proxy(server, tls=tls)).port).items():
        cluster.env[name] = (
            value.replace("127.0.0.1", "localhost").replace("http:", "https:").replace("valkey:", "rediss:")
        )
    (warning,) = cluster.run(*FETCH, "k", node="doubter").warnings
    assert "unknown authority" in warning and "SSL_CERT_FILE" in warning
    cluster.take_builds()
    assert shares(cluster, **{variable: "authority.pem"})


@pytest.mark.long
def test_a_build_with_cgo_looks_up_host_names(cluster, started, use, tmp_path):
    use(started("valkey"))
    subprocess.run(["go", "build", "-o", tmp_path, "./cmd/jitonce"], cwd=REPOSITORY, check=True)
    cluster.binary = tmp_path / "jitonce"
    assert shares(cluster, JITONCE_STORE=cluster.env["JITONCE_STORE"].replace("127.0.0.1", "localhost"))


@pytest.mark.parametrize("works", [True, False])
def test_a_secret_shows_nowhere(cluster, server, use, works):
    use(server, answer=lambda _: None if works else server.failure)
    (cluster.work / "jitonce.toml").write_text(f"store = '{cluster.env.pop('JITONCE_STORE')}'")
    job = cluster.start("-v", *FETCH, stdin=subprocess.PIPE)
    job.ask("k")
    job.wait_for_answer("k")
    texts = [Path(f"/proc/{pid}/cmdline").read_text() for pid in cluster.processes()]
    job.popen.stdin.close()
    wait_until(lambda: not cluster.agents())
    commands = [
        ["config"],
        ["config", "store"],
        ["doctor"],
        ["stats"],
        ["stats", "--job", "none"],
        ["explain"],
        ["ls"],
        ["gc"],
    ]
    ended = [job.wait(), cluster.jitonce("report", status=None)]
    ended += [cluster.start_plain(cluster.binary, *words, *flags) for words in commands for flags in ([], ["--json"])]
    texts += [process.wait(None).stdout + process.stderr for process in ended]
    written = [*files_under(cluster.local("a"), "*"), *files_under(cluster.work, "*.html")]
    texts += [path.read_text(errors="replace") for path in written if path.is_file()]
    assert sum("://" in text for text in texts) > 5
    assert [text for text in texts if "hunter2" in text or servers.SECRET in text] == []
