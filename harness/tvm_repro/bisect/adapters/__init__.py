"""The clone and the machine, as the search sees them: all the git work and all the runs."""
