"""Experiments as Ray jobs: `job_package` packs the files, `client` submits them, and `entry` runs on the head node."""
