"""Writes configuration files for two ClickHouse shards on loopback: clickhouse.py DIRECTORY

They form the cluster "pair". Beside the default user there are "ann", who has a password, and
"reader". If DIRECTORY has a cert.pem and a key.pem, the first shard also speaks TLS. Prints the
HTTP port of each shard, and then the HTTPS port.
"""

from __future__ import annotations

import socket
import sys
from contextlib import ExitStack
from pathlib import Path

SERVER = """<yandex>
  <logger><level>warning</level><console>1</console></logger>
  <listen_host>127.0.0.1</listen_host>
  <http_port>{http}</http_port>
  <tcp_port>{tcp}</tcp_port>
  {tls}
  <keep_alive_timeout>1</keep_alive_timeout>
  <path>{home}/</path>
  <tmp_path>{home}/tmp/</tmp_path>
  <users_config>users.xml</users_config>
  <mark_cache_size>5368709120</mark_cache_size>
  <remote_servers>
    <pair>{shards}</pair>
    <mirrored><shard>{replicas}</shard></mirrored>
  </remote_servers>
</yandex>
"""
TLS = """<https_port>{0}</https_port>
  <openSSL><server>
    <certificateFile>{1}/cert.pem</certificateFile>
    <privateKeyFile>{1}/key.pem</privateKeyFile>
    <verificationMode>none</verificationMode>
  </server></openSSL>"""
N_SHARDS = 2
REPLICA = "<replica><host>127.0.0.1</host><port>{}</port></replica>"
USER = """<{0}><password>{1}</password><profile>{2}</profile><quota>default</quota>
  <networks><ip>127.0.0.1</ip></networks></{0}>"""
USERS = f"""<yandex>
  <profiles>
    <default><connect_timeout_with_failover_ms>10000</connect_timeout_with_failover_ms></default>
    <reader><profile>default</profile><readonly>1</readonly></reader>
  </profiles>
  <quotas><default/></quotas>
  <users>
    {USER.format("default", "", "default")}
    {USER.format("ann", "s3cret: #= x", "default")}
    {USER.format("reader", "", "reader")}
  </users>
</yandex>
"""


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]


def configure(top: Path) -> list[int]:
    ports = free_ports(2 * N_SHARDS + 1)
    http, https, tcp = ports[:N_SHARDS], ports[N_SHARDS], ports[-N_SHARDS:]
    replicas = [REPLICA.format(port) for port in tcp]
    for shard in range(N_SHARDS):
        home = top / str(shard)
        home.mkdir(parents=True)
        (home / "users.xml").write_text(USERS)
        (home / "config.xml").write_text(
            SERVER.format(
                http=http[shard],
                tcp=tcp[shard],
                tls=TLS.format(https, top) if not shard and (top / "cert.pem").exists() else "",
                home=home,
                shards="".join(f"<shard>{replica}</shard>" for replica in replicas),
                replicas="".join(replicas),
            )
        )
    return [*http, https]


if __name__ == "__main__":
    print(*configure(Path(sys.argv[1]).resolve()))
