"""One module for each study, with `report(results) -> StudyReport`."""
