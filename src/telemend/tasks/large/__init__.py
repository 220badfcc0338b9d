"""The parts of a job, each of which fits in memory."""
