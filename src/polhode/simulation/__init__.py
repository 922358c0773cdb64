"""The drivers, which run or step a scenario and record what happens."""
