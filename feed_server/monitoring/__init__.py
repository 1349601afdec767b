"""What a running deployment says of itself: metrics, traces and status."""
