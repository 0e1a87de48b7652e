# A minimum wait for the load balancer's lag. Its controller adds its own readiness gates.
shutdown:
  minWait: 30s
  maxWait: 60s
