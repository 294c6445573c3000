import argparse
import os
import sys
from pathlib import Path

from hack.benchmarks import (
    adoption,
    command_line,
    failover,
    fleet,
    hotplug,
    live_resize,
    panel_list,
    proxmox_calls,
    rescue,
    standalone_memory,
    traces,
    use_cost,
    vm_restart,
)
from hack.benchmarks.figures import HEADING
from hack.benchmarks.rescue_places import PLACES

BENCHMARKS = {
    "resize": live_resize.one,
    "containers": live_resize.hundred,
    "kopf": fleet.beside_kopf,
    "fleet": fleet.one_operator,
    "shards": fleet.in_shards,
    "rest": fleet.shards_at_rest,
    "restart": vm_restart.measure,
    "hotplug": hotplug.measure,
    "proxmox": proxmox_calls.measure,
    "cli": command_line.measure,
    "failover": failover.measure,
    "panel": panel_list.measure,
    "traces": traces.measure,
    "rescue": rescue.measure,
    "use-cost": use_cost.measure,
    "up-memory": standalone_memory.measure,
    "adoption": adoption.measure,
}

parser = argparse.ArgumentParser(
    prog="hack/bench", description="Time Boxwright beside its baselines. Exits 1 if a target is missed."
)
parser.add_argument("--only", choices=BENCHMARKS, action="append")
parser.add_argument("--rounds", type=int, default=100, help="of work that takes a moment (default: 100)")
parser.add_argument("--batches", type=int, default=3, help="of work that takes long (default: 3)")
parser.add_argument("--shard-boxes", type=int, default=10_000, help="for one operator (default: 10000)")
parser.add_argument("--boxes", type=int, default=20_000, help="in all shards together (default: 20000)")
parser.add_argument("--traces", type=Path, metavar="FOLDER", help="of CSV files, as `boxctl replay` reads")
parser.add_argument("--place", choices=PLACES, action="append", help="of the rescue (default: local)")
parser.add_argument("--tries", type=int, default=20, help="of the rescue at 400 MiB/s (default: 20)")
parser.add_argument("--read", type=int, default=1000, help="Boxes whose use is read (default: 1000)")
parser.add_argument("--autosized", type=int, default=100, help="idle containers (default: 100)")
parser.add_argument("--seconds", type=int, default=60, help="over which CPU at rest is taken (default: 60)")
options = parser.parse_args()
if min(options.tries, options.read, options.autosized, options.seconds) < 1:
    parser.error("give at least 1 for --tries, --read, --autosized and --seconds")
if options.traces and not any(options.traces.glob("*.csv")):
    parser.error(f"there is no CSV file in {options.traces}")
if options.rounds < 10 or options.batches < 1 or not fleet.FEW < options.shard_boxes < options.boxes:
    parser.error(f"give at least 10 rounds and 1 batch, and {fleet.FEW} < --shard-boxes < --boxes")

print(f"{os.cpu_count()} cores. Times: the median (10th to 90th percentile).\n\n{HEADING}", flush=True)
missed = 0
for name in options.only or BENCHMARKS:
    for row in BENCHMARKS[name](options):
        print(row, flush=True)
        missed += not row.is_met
sys.exit(bool(missed))
