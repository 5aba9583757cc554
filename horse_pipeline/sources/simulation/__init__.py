"""The parts of the simulator. Arrays are (races, stalls) unless they say otherwise."""
