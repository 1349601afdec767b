"""Ranking for feeds: under a deadline, with the live version, in this process or another."""
