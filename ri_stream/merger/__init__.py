"""The merger: a daemon whose source is the shards' backups.

It replays each shard's increments as they appear. Where those do not lead on from what it holds, it
merges all the backups anew, and takes the result in place of its own contents.
"""
