"""The archive: every event that has left the activity log, as Parquet files in the data directory or the bucket."""
