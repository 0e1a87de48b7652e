# A worker has no callers. On SIGTERM it takes no new task and finishes those that it has.
shutdown:
  minWait: 0s
  appDrains: true
  exitTimeout: 10m
