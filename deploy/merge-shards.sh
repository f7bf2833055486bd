#!/bin/sh
# Merges the newest backup of every shard, and adds its snapshot to those that
# `ri-stream serve VECTORS` serves. The merged index is made under TMPDIR, and removed.
set -eu
[ $# -ge 3 ] || { echo "usage: $0 SHARDS BACKUPS VECTORS [snapshot options]" >&2; exit 2; }
shards=$1 backups=$2 snapshots=$3/snapshots
shift 3

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Each shard is named, where a wildcard would pass over a missing one.
(
    set --
    for shard in $(seq 0 $((shards - 1))); do
        set -- "$@" "$backups/shard-$shard-of-$shards"
    done
    ri-stream merge --out "$scratch/index" "$@"
)

# Snapshots are named by a rising number and their time.
mkdir -p "$snapshots"
ri-stream snapshot --index "$scratch/index" --out "$snapshots/$(date -u +%s-%Y%m%dT%H%M%SZ)" "$@"

# The newest five stay.
cd "$snapshots"
for old in $(ls -r | tail -n +6); do
    rm -r -- "$old"
done
