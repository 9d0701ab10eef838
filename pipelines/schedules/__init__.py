"""Run experiments on a cron schedule."""
