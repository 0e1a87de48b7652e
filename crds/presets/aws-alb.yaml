# A floor for the load balancer's lag. It has not been run against AWS.
shutdown:
  minWait: 30s
  maxWait: 60s
