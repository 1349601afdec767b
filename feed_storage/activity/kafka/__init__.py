"""The log for many machines, in Kafka. docs/activity.md explains its topics and what keeps them right."""
