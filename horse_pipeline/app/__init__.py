"""The race-day web app: routes and templates. The racing logic is in `raceday`."""
