# The journals of cronjob.yaml. Without them an interrupted run cannot restore its throttles and retention, and no pass
# knows how long a broker has been down.
#
# WARNING: deleting this claim deletes the journals, so it has a file of its own. Delete it, or its folder or namespace,
# only once `ballast status` on this volume shows no unfinished run and no setting to restore.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ballast-state
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
