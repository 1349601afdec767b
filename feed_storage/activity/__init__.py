"""The activity log, which brings every event to the workers that consume it."""
