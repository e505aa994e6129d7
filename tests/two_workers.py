"""What test_cluster.py runs, in a process of its own since Ray takes over signals and logging."""

import ipaddress
import os
import signal
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
from logs import wandering, world
from saved import run, saved

import nextplace
from nextplace.cluster.connection import private_cluster, quiet_ray
from nextplace.predictor import answers
from nextplace.util.jobs import Failure, as_finished, map_jobs

LOG, FOLDER = wandering(), Path(sys.argv[1])


class Doomed:
    """Kills the node that it runs on, the first time that it runs on one."""

    def fit(self, checkins, seed):
        self.seed = seed
        raylets = [parent for parent in psutil.Process().parents() if parent.name() == "raylet"]
        if raylets and seed == 1 and not (FOLDER / "killed").exists():
            (FOLDER / "killed").touch()
            raylets[0].kill()
            os.kill(os.getpid(), signal.SIGKILL)

    def predict(self, question):
        return question.places[::-1][self.seed :]


def work():
    study = nextplace.tune(LOG, "markov", trials=5)
    cases = nextplace.evaluate(LOG, Doomed, seeds=3).cases()
    return cases, pd.DataFrame([{**trial.settings, "score": trial.score} for trial in study.trials])


def in_shards(model):
    world().to_parquet(FOLDER / "world.parquet")
    predictor = nextplace.fit_shards(FOLDER / "world.parquet", model, 3, "fading")
    before = predictor.predict_all()
    run("expire", model, "--before", "2024-03-10")
    predictor = nextplace.load(model)
    asked = predictor.audience(category="c0", horizon="7d"), predictor.footfall("2d")
    return before, predictor.predict_all(), *asked


def first_waits_for(signal_file, number):
    """The first job ends only after the second's result has been read."""
    while not number and not signal_file.exists():
        time.sleep(0.05)


def assert_private():
    for process in psutil.Process().children(recursive=True):
        try:
            assert "dashboard.py" not in " ".join(process.cmdline())
            for each in process.net_connections():
                for end in filter(None, (each.laddr, each.raddr)):
                    assert ipaddress.ip_address(end.ip.removeprefix("::ffff:")).is_loopback, process
        except psutil.NoSuchProcess:
            pass


def on_two_nodes():
    expected = *in_shards(FOLDER / "alone"), *work()
    with quiet_ray() as ray, private_cluster(ray) as options:
        from ray.cluster_utils import Cluster

        os.environ["RAY_TMPDIR"] = options["_temp_dir"]
        cluster, node = Cluster(), {"resources": options["resources"]}
        try:
            cluster.add_node(num_cpus=0, include_dashboard=False, **node)
            workers = [cluster.add_node(num_cpus=1, **node) for _ in range(2)]
            with nextplace.on_ray(cluster.address):
                assert_private()
                for _ in as_finished(first_waits_for, FOLDER / "read", [0, 1]):
                    (FOLDER / "read").touch()
                found = *in_shards(FOLDER / "spread"), *work()
                one, none = map_jobs(lambda top, bottom: top / bottom, 4, [4, 0])
            raylets = [worker.all_processes["raylet"][0].process for worker in workers]
            assert {raylet.poll() for raylet in raylets} == {None, -signal.SIGKILL}
        finally:
            cluster.shutdown()
    assert one == 1 and isinstance(none, Failure)
    for ours, theirs in zip(found, expected, strict=True):
        pd.testing.assert_frame_equal(ours, theirs)


def on_this_machine():
    def checked_batches(self, **options):
        assert_private()
        return batches(self, **options)

    model, batches = saved(FOLDER), nextplace.Predictor.predict_batches
    run("predict", model, "--all", "--explain", "-o", FOLDER / "whole.parquet")
    answers._BATCH_USERS, nextplace.Predictor.predict_batches = 3, checked_batches
    run("predict", model, "--all", "--explain", "-o", FOLDER / "parts.parquet", "--ray", "local")
    assert len(list((FOLDER / "parts.parquet").iterdir())) == 3
    pd.testing.assert_frame_equal(
        *(pd.read_parquet(FOLDER / f"{name}.parquet") for name in ("parts", "whole"))
    )


on_two_nodes()
on_this_machine()
