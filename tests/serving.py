"""Real `homefeed` processes on a data directory of the test's own."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import redis

import homefeed
from feed_storage.redis.private import private_url
from tests.waiting import PATIENCE, PATIENT, wait_until

HOMEFEED = str(Path(sys.executable).with_name("homefeed"))


def unique(*names):
    """Account IDs that no other test on a shared server uses."""
    suffix = uuid4().hex[:8]
    return [f"{name}-{suffix}" for name in names]


class Server:
    """`arguments` go to `serve`. `settings`, by their names in `Settings`, reach it and every command."""

    program = (HOMEFEED,)

    def __init__(self, data_dir, *arguments, **settings):
        self.arguments = arguments
        self.data_dir = Path(data_dir)
        self.settings = {"data_dir": data_dir, "grpc_port": 0, "http_port": 0, **PATIENT, **settings}
        self.log = self.data_dir.with_name(f"{self.data_dir.name}.log")
        self.process = self.client = self.address = self.url = None

    @property
    def env(self):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("HOMEFEED_")}
        return inherited | {f"HOMEFEED_{name.upper()}": str(value) for name, value in self.settings.items()}

    def start(self, **settings):
        self.settings |= settings
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*self.program, "serve", *self.arguments], env=self.env, stdout=subprocess.PIPE, stderr=log, text=True
            )
        line = self.process.stdout.readline()
        if line == "Working\n":
            return self
        assert line.startswith("Serving gRPC on "), self.log.read_text()
        self.address = line.split()[3]
        if "server" in self.arguments or "--role" not in self.arguments:
            self.url = self.process.stdout.readline().split()[3]
        key = self.settings.get("api_key")
        self.client = homefeed.Client(self.address, timeout=PATIENCE, retry=False, api_key=key)
        return self

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        if not self.process:
            return None
        process, self.process = self.process, None
        if self.client:
            self.client.close()
        process.send_signal(how)
        process.communicate(timeout=PATIENCE)
        return process.returncode

    def restart(self, how=signal.SIGKILL, **settings):
        self.stop(how)
        return self.start(**settings)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def run(self, *arguments, check=True, **options):
        """Runs a `homefeed` command, whether or not the server is running."""
        command = [HOMEFEED, *map(str, arguments)]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, check=False, **options)
        assert not check or done.returncode == 0, done.stderr
        return done

    def report(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def redis(self):
        """A plain client of the Redis that the server uses."""
        return redis.Redis.from_url(self.settings.get("redis_url") or private_url(self.data_dir))

    def delivered(self, post):
        """Waits until the watermark has passed a post."""
        wait_until(lambda: self.client.feed_page("nobody", since_id=1, peek=True).next_since_id >= post.post_id)
        return post
