# A spot node that gives two minutes' notice: the whole stop must fit in 110 s.
apiVersion: lull.dev/v1alpha1
kind: GracefulPolicy
metadata:
  name: spot
spec:
  shutdown:
    deadline: 110s
