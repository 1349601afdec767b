"""Follows docs/tutorial.md in one shell, on a smaller dump and on free ports."""

import asyncio
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE

import httpx

from tests.guarded import ROOT, bearer
from tests.ports import free_port
from tests.waiting import PATIENCE, eventually

# The tests run in what the first block installs.
_INSTALL, *STEPS, STOP = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
SMALLER = {
    '.py" dump': '.py" dump --accounts 20 --posts 100',
    "--name v1": "--name v1 --head like --min-examples 5",
    "--max-engagements 300": "--max-engagements 5",
}


def test_it_leads_from_a_dump_to_a_trained_feed_in_the_app(own_server, tmp_path):
    subprocess.run(["make", "typescript"], cwd=ROOT, check=True)
    port, app_port = free_port(), free_port()
    url, app = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{app_port}"
    # The shell waits at `read` while the test uses the app.
    script = "".join(STEPS) + f"read\n{STOP}wait\n"
    for stated, used in (SMALLER | {"http://127.0.0.1:8080": url, "http://127.0.0.1:3000": app}).items():
        assert stated in script
        script = script.replace(stated, used)
    env = own_server.env | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "TMPDIR": str(tmp_path),
        "HOMEFEED_HTTP_PORT": str(port),
        "HOMEFEED_URL": url,
        "PORT": str(app_port),
        "no_proxy": "127.0.0.1",
    }
    command = ["bash", "-eo", "pipefail", "-c", script]
    with (
        (tmp_path / "printed").open("w") as printed,
        subprocess.Popen(command, cwd=ROOT, env=env, stdin=PIPE, stdout=printed, start_new_session=True) as shell,
        httpx.Client(headers={"origin": app}, timeout=PATIENCE, trust_env=False) as page,
    ):
        try:
            output = Path(printed.name).read_text
            asyncio.run(eventually(lambda: shell.poll() is not None or "App: " in output(), patience=10 * PATIENCE))
            assert shell.returncode is None, output()
            for words in ("Ranked by default", "Trained v1", "for_you", "lead in NDCG@10", '"modelVersion": "v1"'):
                assert words in output()
            assert f"App: {app}/" in output()

            token = page.post(f"{app}/token").json()["token"]
            feed = page.get(f"{url}/v1/feed", params={"feed": "for_you"}, headers=bearer(token))
            assert feed.headers["access-control-allow-origin"] == app
            assert (feed.json()["modelVersion"], len(feed.json()["items"])) == ("v1", 20)

            shell.communicate(b"\n", timeout=PATIENCE)
            assert shell.returncode == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGTERM)
