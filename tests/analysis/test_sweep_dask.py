"""Sweeps on a real Dask cluster, whose workers cannot see the models' files by their names."""

import sys
from concurrent.futures import Future

import pytest

import ratreal
from benchmarks.cluster import loopback_cluster
from ratreal.analysis.sweep import executors
from ratreal.analysis.sweep.dispatch import dispatch
from ratreal.analysis.sweep.tasks import FamilyMember, Settings, Task
from tests.analysis.test_sweep import in_empty_folder, models, read_rows, sweep, wait_until, workers_of  # noqa: F401


@pytest.fixture(scope="module")
def cluster():
    with loopback_cluster(2) as running:
        yield running


def on(cluster, paths=(), **options):
    return sweep(paths, jobs=None, scheduler=cluster.address, **options)


def test_a_cluster_gives_the_rows_of_one_process(cluster, models, tmp_path, monkeypatch):  # noqa: F811
    (tmp_path / "models" / "bad.json").write_text("[")
    family = {"sizes": [2, 5], "sparsity": 0.5, "seeds": 20}
    sweep("models", **family, output="local.jsonl")
    submit = executors.DaskExecutor.submit

    def submit_without_the_file(self, batch):
        # This file is named by an absolute path, which a worker on this machine could follow.
        if any(task.name == "models/far.rnn" for task in batch):
            (tmp_path / "outside.npz").unlink(missing_ok=True)
        return submit(self, batch)

    monkeypatch.setattr(executors.DaskExecutor, "submit", submit_without_the_file)
    assert on(cluster, "models", **family).errors == 1
    assert read_rows() == read_rows("local.jsonl")
    assert on(cluster, **family).checked == 0
    wait_until(lambda: not any(map(workers_of, cluster.processes)))


@pytest.mark.skipif(sys.platform != "linux", reason="memory is limited only on Linux")
def test_limits_hold_on_a_cluster(cluster):
    summary = on(cluster, sizes=[2, 8000], memory_limit=200)
    assert ["memory limit" in error["error"] for error in summary.first_errors] == [True]
    assert all(process.poll() is None for process in cluster.processes)


def test_a_lost_dask_worker_loses_no_model(cluster):
    def kill_one(status):
        if int(status.split()[0]) >= 10 and cluster.processes[-1].poll() is None:
            cluster.processes[-1].kill()

    assert on(cluster, sizes=3, seeds=150, progress=kill_one).errors == 0
    assert cluster.processes[-1].poll() is not None
    assert len(read_rows()) == 150


def test_a_lost_scheduler_ends_the_sweep_with_its_rows_kept(monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_SECONDS", 2)
    with loopback_cluster(1) as doomed:

        def kill_scheduler(status):
            if int(status.split()[0]) and doomed.processes[0].poll() is None:
                doomed.processes[0].kill()

        with pytest.raises(ratreal.RatrealError, match="the cluster cannot be used"):
            on(doomed, sizes=3, seeds=10_000, progress=kill_scheduler)
        assert read_rows()
        assert not any("error" in row for row in read_rows().values())
        with pytest.raises(ratreal.RatrealError, match="the cluster cannot be used"):
            on(doomed, sizes=3)


class Fragile:
    """Answers at most three tasks of a batch, and loses every batch that holds model 17."""

    largest_batch = 8

    def slots(self):
        return 2

    def submit(self, batch):
        future = Future()
        future.set_result(batch)
        return future

    def rows(self, future):
        if any(task.name == "17" for task in future.result()):
            raise executors.WorkerLost
        return [task.report_row({}) for task in future.result()[:3]]


def test_a_model_that_takes_down_dask_workers_costs_only_its_own_row():
    tasks = (Task(str(seed), FamilyMember(1, 0, seed, "tanh"), Settings((), 0, None, None)) for seed in range(50))
    rows = [row for batch in dispatch(tasks, Fragile()) for row in batch]
    assert sorted(int(row["model"]) for row in rows) == list(range(50))
    assert [row["model"] for row in rows if "error" in row] == ["17"]


def test_a_missing_extra_names_its_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ratreal.RatrealError, match="pip install distributed"):
        sweep(sizes=2, jobs=None, scheduler="tcp://127.0.0.1:1")
