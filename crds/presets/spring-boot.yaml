# Needs Actuator. Spring finishes requests for up to 30 s after SIGTERM.
startup:
  stages:
    - name: spring-boot
      checks: [{httpGet: {path: /actuator/health/readiness}}]
shutdown:
  exitTimeout: 40s
