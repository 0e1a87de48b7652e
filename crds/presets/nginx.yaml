# SIGTERM is nginx's fast shutdown, and SIGQUIT its graceful one.
shutdown:
  beforeExit: [{signal: {name: SIGQUIT, wait: true}, timeout: 30s}]
