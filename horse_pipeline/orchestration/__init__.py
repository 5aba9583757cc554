"""Dagster's machinery: the shape of an asset, resources, jobs, schedules and the webserver."""
