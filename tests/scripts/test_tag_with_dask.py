import runpy
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hf_lstmcrf import Tagger

distributed = pytest.importorskip("distributed")
SCRIPT = str(Path(__file__).parents[2] / "scripts" / "examples" / "tag_with_dask.py")


def test_two_workers_tag_every_partition(trained_folder, tmp_path, monkeypatch, capsys):
    parts = {"a": ["We flew to Riga.", None], "b": [""], "c": ["It rained.", "Ada Okafor flew to Oslo."]}
    for name, texts in parts.items():
        (folder := tmp_path / "in" / f"part={name}").mkdir(parents=True)
        pq.write_table(pa.table({"text": texts, "other": [[1]] * len(texts)}), folder / "0.parquet")

    seen = {}
    original_exit = distributed.Client.__exit__

    def record_and_exit(client, *error):
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        connections = [connection for process in processes for connection in process.net_connections()]
        seen["hosts"] = {connection.laddr.ip for connection in connections if connection.status == "LISTEN"}
        seen["threads"] = list(client.nthreads().values())
        original_exit(client, *error)

    monkeypatch.setattr(distributed.Client, "__exit__", record_and_exit)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [SCRIPT, str(trained_folder), "in", "out", "--workers", "2"])
    main = runpy.run_path(SCRIPT)["main"]
    main()
    assert "Tagged 5 rows" in capsys.readouterr().out and seen == {"hosts": {"127.0.0.1"}, "threads": [1, 1]}

    rows, tagger = pq.read_table("out").to_pylist(), Tagger.from_pretrained(trained_folder)
    assert [(row["part"], row["text"]) for row in rows] == [(name, text) for name in parts for text in parts[name]]
    for row in rows:
        expected = [
            {**entity, "score": pytest.approx(entity["score"], abs=1e-4)} for entity in tagger(row["text"] or "")
        ]
        assert row["other"] == [1] and row["entities"] == expected
    with pytest.raises(SystemExit):
        main()
    assert "not empty" in capsys.readouterr().err
