"""Tag a column of Parquet files on a Dask cluster: one task a file, and one core a task.

python scripts/examples/tag_with_dask.py MODEL texts/ tagged/ [--column text] [--workers N | --scheduler ADDRESS]
"""

import argparse
from contextlib import nullcontext
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import torch
from dask import delayed
from dask.distributed import Client, LocalCluster, as_completed
from dask.system import CPU_COUNT
from tqdm import tqdm

from hf_lstmcrf import Tagger

# The schema is explicit, since a file without entities would have no type to infer.
ENTITY = {"entity_group": "string", "score": "float64", "word": "string", "start": "int64", "end": "int64"}
ENTITIES = pa.field("entities", pa.list_(pa.struct(ENTITY)))


def tag_file(tagger: Tagger, source: Path, target: Path, column: str) -> int:
    """Copy a file with a column of entities added, and return the number of its rows."""
    torch.set_num_threads(1)  # Dask already runs a task on every core
    target.parent.mkdir(parents=True, exist_ok=True)
    unfinished = target.with_name(f"_{target.name}")  # readers of Parquet folders skip such a name
    with pq.ParquetFile(source) as file, pq.ParquetWriter(unfinished, file.schema_arrow.append(ENTITIES)) as writer:
        for batch in file.iter_batches(10_000, use_threads=False):
            entities = tagger([text or "" for text in batch[column].to_pylist()])
            writer.write_batch(batch.append_column(ENTITIES, pa.array(entities, ENTITIES.type)))
        rows = file.metadata.num_rows
    unfinished.replace(target)
    return rows


def local_cluster(workers: int) -> LocalCluster:
    """Start processes that listen on loopback alone, and serve no dashboard."""
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=scheduler)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a model's folder or Hub id")
    parser.add_argument("source", type=Path, help="a Parquet file, or a folder of them")
    parser.add_argument("target", type=Path, help="a new folder")
    parser.add_argument("--column", default="text", help="the column of the texts (default: text)")
    parser.add_argument("--workers", type=int, default=CPU_COUNT, help="local processes (default: one a core)")
    parser.add_argument("--scheduler", help="the address of a running cluster, to use instead")
    args = parser.parse_args()

    source, target = args.source.resolve(), args.target.resolve()
    if not source.exists():
        parser.error(f"{source} does not exist")
    if target.exists() and any(target.iterdir()):
        parser.error(f"{target} is not empty")
    data = pyarrow.dataset.dataset(source)
    if args.column not in data.schema.names or ENTITIES.name in data.schema.names:
        parser.error(f"{source} must have a column {args.column!r} and none {ENTITIES.name!r}: {data.schema.names}")

    # As a separate task, the tagger is sent once to each worker rather than with each file.
    tagger = delayed(Tagger.from_pretrained(args.model), traverse=False)
    root = source if source.is_dir() else source.parent
    files = map(Path, data.files)
    tasks = [delayed(tag_file)(tagger, file, target / file.relative_to(root), args.column) for file in files]
    cluster = nullcontext(args.scheduler) if args.scheduler else local_cluster(args.workers)
    with cluster as address, Client(address) as client:
        done = tqdm(as_completed(client.compute(tasks)), total=len(tasks), unit="file", disable=None)
        rows = sum(future.result() for future in done)
    print(f"Tagged {rows:,} rows into {target}")


if __name__ == "__main__":
    main()
