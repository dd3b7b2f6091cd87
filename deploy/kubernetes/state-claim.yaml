# The state dir of cronjob.yaml. Passes that apply keep their runs and waits in the topic __ballast too, and can do
# without it. It holds the history, what passes that only report remember, and a run's journal while that topic is down.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ballast-state
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
