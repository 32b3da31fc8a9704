"""The parts that the task agent and the meta agent are built from. All of it may be edited."""
