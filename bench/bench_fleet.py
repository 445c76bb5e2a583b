"""Reports on an hour of a thousand hosts, from two shards of ClickHouse on this machine.

Real recordings, each with the samples of a minute at 19 Hz on two busy CPUs, go through opfleet.
SQL then copies them to every host and minute, in a scrambled order.
"""

from __future__ import annotations

import os
import signal
import sys
import time
import urllib.error
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from typing import Callable

from figures import Figure, at_most
from process import CommandFailed, Process, run
from suite import MB, WORKLOADS, Rounds, Workloads, benchmark, need

N_HOSTS = 1000
N_MINUTES = 60
SAMPLES_AN_EPOCH = 2 * 19 * 60
RECORDINGS_A_JOB = 8
PATIENCE_SECONDS = 600
CONFIGURE = Path(__file__).resolve().parent.parent / "tests" / "tools" / "clickhouse.py"


def sql(url: str, statement: str) -> str:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(url, statement.encode()) as answer:
            return str(answer.read().decode().strip())
    except urllib.error.HTTPError as error:
        raise CommandFailed(error.read().decode(errors="replace")) from error


def wait_until(what: str, holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            if holds():
                return
        except OSError:
            pass
        time.sleep(0.1)
    raise CommandFailed(f"gave up waiting for {what}")


def start_shards(stack: ExitStack) -> list[str]:
    ports = run(sys.executable, str(CONFIGURE), "shards").stdout.split()[:2]
    urls = [f"http://127.0.0.1:{port}/" for port in ports]
    for shard in range(len(urls)):
        config = Path(f"shards/{shard}/config.xml").resolve()
        stack.enter_context(Process(["clickhouse-server", f"--config-file={config}"]))
    wait_until("the shards", lambda: all(sql(url, "SELECT 1") for url in urls))
    return urls


def record() -> int:
    """Returns the number of recordings, which are in one session."""
    one_second = ["operf", "--append", "-F", str(SAMPLES_AN_EPOCH), "prlimit", "--cpu=1"]
    jobs = [
        [sys.executable, str(WORKLOADS / "pyjob.py"), "1000"],
        ["node", "--perf-prof", str(WORKLOADS / "nodejob.js")],
    ]
    for job in jobs * RECORDINGS_A_JOB:
        with Process([*one_second, *job]) as operf:
            operf.finish(good_statuses=(0, 128 + signal.SIGKILL))
    return len(jobs) * RECORDINGS_A_JOB


def copy_epochs(url: str, hosts: range, n_recordings: int) -> None:
    """Fills a shard with `hosts`, from its database "recorded"."""
    attempts = f"[{','.join(sql(url, 'SELECT attempt FROM recorded.epochs').split())}]"
    end = int(sql(url, "SELECT toUInt32(max(time)) FROM recorded.epochs"))
    sql(url, "INSERT INTO opscope.definitions_local SELECT * FROM recorded.definitions")
    for minute in range(N_MINUTES):
        second = f"({end - 60 * (N_MINUTES - minute)} + n % 60)"
        keys = f"day, intHash64(n), intHash64(n * 100 + {minute}), toDateTime({second})"
        copies = (
            f"ALL INNER JOIN (SELECT arrayJoin({list(hosts)}) AS n, "
            f"{attempts}[intHash64(n * 100 + {minute}) % {n_recordings} + 1] AS attempt) "
            "USING attempt"
        )
        sql(
            url,
            f"INSERT INTO opscope.samples_local SELECT {keys}, grain, is_peak, context, keys, "
            f"values1, values2 FROM recorded.samples {copies}",
        )
        sql(
            url,
            f"INSERT INTO opscope.epochs_local SELECT {keys}, {minute + 1}, {minute + 1}, "
            f"({second} - 60) * 1000000000, {second} * 1000000000, n, "
            "concat(n % 10 = 0 ? 'db' : 'web', toString(n)), labels, writer, '', kernel, machine, "
            f"cpu_name, cpu_khz, traits, notes, counts FROM recorded.epochs {copies}",
        )


def stored_bytes(url: str, database: str, table: str) -> int:
    where = f"active AND database = '{database}' AND table = '{table}'"
    return int(sql(url, f"SELECT sum(bytes_on_disk) FROM system.parts WHERE {where}"))


def report_seconds(url: str, n_hosts: int, *words: str) -> float:
    outcome = run("opreport", f"--fleet={url}", "since:1d", *words)
    if f"{n_hosts * N_MINUTES} epochs of {n_hosts} host" not in outcome.stderr:
        raise CommandFailed(f"the report missed some epochs:\n{outcome.stderr}")
    return outcome.wall_seconds


@benchmark
def fleet(workloads: Workloads) -> Rounds:
    """opreport --fleet on an hour of 1,000 generated hosts, in two shards of ClickHouse."""
    os.environ.update(PATH=f"{os.environ['PATH']}:/usr/sbin", no_proxy="127.0.0.1")
    need("clickhouse-server", "node", "prlimit")
    n_hosts = max(2, int(N_HOSTS * workloads.scale))
    with ExitStack() as stack:
        urls = start_shards(stack)
        url, n_recordings = urls[0], record()
        run("opfleet", "init", "--cluster=pair", *urls)
        for shard, each in enumerate(urls):
            run("opfleet", "init", f"{each}?database=recorded")
            push = run("opfleet", "push", f"{each}?database=recorded")
            copy_epochs(each, range(shard, n_hosts, len(urls)), n_recordings)
        merges = "SELECT count() FROM system.merges"
        wait_until("merging to end", lambda: all(sql(each, merges) == "0" for each in urls))
        epoch_bytes = sum(stored_bytes(url, "recorded", t) for t in ("samples", "epochs"))
        while True:
            yield [
                Figure("-l, s", report_seconds(url, n_hosts, "-l"), target=at_most(2)),
                Figure("-c, s", report_seconds(url, n_hosts, "-c"), target=at_most(2)),
                Figure("SVG, s", report_seconds(url, n_hosts, "-o", "a.svg"), target=at_most(2)),
                Figure("HTML, s", report_seconds(url, n_hosts, "-o", "a.html")),
                Figure("-c on one host, s", report_seconds(url, 1, "-c", "host:web1")),
                Figure("Stored for an epoch, KB", epoch_bytes / n_recordings / 1024),
                Figure("Definitions, MB", stored_bytes(url, "recorded", "definitions") / MB),
                Figure("Pusher's CPU an epoch, ms", 1000 * push.cpu_seconds / n_recordings),
                Figure("Pusher's memory, MB", push.peak_bytes_beyond_rings / MB),
            ]
