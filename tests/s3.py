"""A local S3 server: moto, or one at HOMEFEED_TEST_S3_ENDPOINT whose key and secret are `homefeed-test`."""

import logging
import os
from contextlib import closing
from uuid import uuid4

import pytest

_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "homefeed-test",
    "AWS_SECRET_ACCESS_KEY": "homefeed-test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "no_proxy": "127.0.0.1",
}


@pytest.fixture(scope="session")
def s3_endpoint():
    """No test may use the developer's own AWS account, so from here on only made-up credentials are in reach."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in _ENVIRONMENT.items():
            patch.setenv(name, value)
        if endpoint := os.environ.get("HOMEFEED_TEST_S3_ENDPOINT"):
            yield endpoint
            return
        from moto.server import ThreadedMotoServer

        logging.getLogger("werkzeug").setLevel(logging.WARNING)
        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        server.stop()


@pytest.fixture(scope="session")
def bucket(s3_endpoint):
    """Makes settings for a prefix that nothing else uses."""
    import boto3

    name = f"homefeed-{uuid4().hex[:8]}"
    with closing(boto3.Session().client("s3", endpoint_url=s3_endpoint)) as client:
        client.create_bucket(Bucket=name)
    return lambda: {"blob_url": f"s3://{name}/{uuid4().hex[:8]}", "blob_endpoint": s3_endpoint}


@pytest.fixture(params=["directory", "bucket"])
def blob_settings(request):
    return request.getfixturevalue("bucket")() if request.param == "bucket" else {}
