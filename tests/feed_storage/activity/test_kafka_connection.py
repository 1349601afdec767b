"""Kafka's URL, with TLS and a login against a real listener."""

import subprocess
import sys
from contextlib import closing
from urllib.parse import quote

import pytest
from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion

from feed_storage.activity.kafka.brokers import Brokers
from feed_storage.activity.kafka.setup import replicas_for
from feed_storage.activity.kafka_url import KafkaUrl, parse_kafka_url
from feed_storage.activity.opening import open_log
from feed_storage.errors import Invalid, Unavailable
from feed_storage.store.opening import open_at
from tests.certificates import self_signed
from tests.feed_storage.activity.records import page, records_of, whole
from tests.kafka import OPTIONS, PASSWORD, USER, with_topics
from tests.serving import Server
from tests.waiting import eventually


def secure_url(kafka, options, password=PASSWORD, host="127.0.0.1"):
    return f"kafka://{USER}:{quote(password, safe='')}@{host}:{kafka['secure_port']}/test?tls=true&{options}"


async def reach(url):
    with closing(Brokers(parse_kafka_url(url))) as brokers:
        return await replicas_for(brokers, None)


def test_a_url_names_brokers_a_login_and_options():
    url = parse_kafka_url("kafka://user:p%2Fs@s@one:19092,[::1]/feeds.eu?sasl=PLAIN&tls=true&failover=30")
    assert url == KafkaUrl((("one", 19092), ("::1", 9092)), "feeds.eu", "user", "p/s@s", "plain", tls=True, failover=30)
    assert str(url) == "one:19092,[::1]:9092/feeds.eu"
    assert "p/s" not in repr(url)


@pytest.mark.parametrize(
    "rest", ["host", "host/", "host/a b", "host/a?sasl=secret", "host/a?ca=x", "host/a?failover=0.5"]
)
def test_a_bad_url_is_refused_without_being_repeated(rest):
    with pytest.raises(Invalid, match="setting kafka_url") as refusal:
        parse_kafka_url(f"kafka://user:secret@{rest}")
    assert "secret" not in str(refusal.value)


def test_the_client_is_imported_only_when_used():
    program = "import sys, feed_server.app.serving; sys.exit('confluent_kafka' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_kafka_goes_with_a_cql_store_and_with_no_other(store, tmp_path):
    with pytest.raises(Invalid, match="a SQLite store holds its own log"):
        open_log(store, kafka_url="kafka://127.0.0.1:1/feeds")
    refused = Server(tmp_path / "data", store_url="cql://127.0.0.1:1/feeds").run("store", "setup", check=False)
    assert refused.returncode and "Set HOMEFEED_KAFKA_URL" in " ".join(refused.stderr.split())


async def test_records_go_through_tls_with_a_private_authority_and_a_login(
    own_kafka, store_url, cql_keyspace, tmp_path
):
    assert await reach(secure_url(own_kafka, f"ca={own_kafka['ca']}&sasl=plain&{OPTIONS}")) == 1
    with closing(Brokers(parse_kafka_url(own_kafka["url"]))) as brokers:
        scram = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        login = UserScramCredentialUpsertion(USER, scram, PASSWORD.encode())
        await brokers.ask(brokers.admin.alter_user_scram_credentials, [login])
    url = secure_url(own_kafka, f"ca={own_kafka['ca']}&{OPTIONS}")
    with with_topics(cql_keyspace, url) as settings, closing(open_at(tmp_path, store_url)) as store:
        log = open_log(store, kafka_url=settings["kafka_url"])
        await log.append([page(7, [1])])
        assert records_of(await whole(log)) == [page(7, [1])]
        await log.close()


async def test_a_wrong_password_or_certificate_is_named_and_no_password_is(own_kafka, tmp_path, capfd):
    ours, (other, _) = own_kafka["ca"], self_signed(tmp_path, "other", "IP:127.0.0.1")
    causes = {
        secure_url(own_kafka, f"ca={ours}&sasl=plain", password="secret, but wrong"): "Authentication failed",
        secure_url(own_kafka, f"ca={other}&sasl=plain"): "certificate verify failed",
        secure_url(own_kafka, f"ca={ours}&sasl=plain", host="localhost"): "certificate verify failed",
    }
    for url, cause in causes.items():

        async def names_the_cause(url=url, cause=cause):
            with pytest.raises(Unavailable) as refusal:
                await reach(f"{url}&timeout=0.5")
            assert "secret" not in str(refusal.value)
            return cause in str(refusal.value)

        await eventually(names_the_cause)
    with pytest.raises(Invalid, match=r"setting kafka_url: .*ssl\.ca\.location"):
        await reach(secure_url(own_kafka, f"ca={tmp_path}/missing"))
    assert "secret" not in "".join(capfd.readouterr())
