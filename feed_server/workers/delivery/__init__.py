"""From the outbox to followers' feeds."""
