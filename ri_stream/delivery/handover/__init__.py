"""What a shard writes under --backup-to between its full backups, and how that is read again.

shard-I-of-N                      the newest full backup
.increments/shard-I-of-N/END_START  the commits after START, up to END
.heartbeats/shard-I-of-N.DAEMON   how far each daemon has come, written at every interval
"""
