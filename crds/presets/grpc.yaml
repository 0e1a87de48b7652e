# HTTP/2 hides its calls from Lull. The server must stop gracefully on SIGTERM.
shutdown:
  minWait: 5s
  appDrains: true
  exitTimeout: 60s
