"""Pricing an upcoming meeting, and the record of how those forecasts fared."""
