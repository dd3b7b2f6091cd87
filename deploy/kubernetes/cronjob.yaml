# Makes a pass every five minutes. It only reports until the configuration says to apply.
#
#   kubectl create secret generic ballast --from-file=ca.crt --from-file=token
#   kubectl apply -f state-claim.yaml -f cronjob.yaml
#
# The secret holds the authority of the agents' certificate, and their token. Set the image and the cluster to yours.
apiVersion: v1
kind: ConfigMap
metadata:
  name: ballast
data:
  ballast.toml: |
    bootstrap-server = "kafka:9092"
    state-dir = "/var/lib/ballast"
    agent-ca = "/etc/ballast-secret/ca.crt"
    agent-token-file = "/etc/ballast-secret/token"
    apply = false
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: ballast
spec:
  schedule: "*/5 * * * *"
  # A pass lasts as long as its moves. `Replace`, or an activeDeadlineSeconds, would back out of them.
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 240
  jobTemplate:
    spec:
      # A crash may leave a lowered retention deleting, so a new pod takes over, the first time after 10 seconds.
      backoffLimit: 4
      # A pass that exits by itself waits for the schedule. This needs Kubernetes 1.26.
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {containerName: ballast, operator: In, values: [1, 2, 3, 4, 5]}
      template:
        metadata:
          labels:
            app.kubernetes.io/name: ballast
          annotations:
            cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        spec:
          restartPolicy: Never
          # A stop backs out of the moves under way and restores throttles and retention, which a kill would leave in force.
          terminationGracePeriodSeconds: 900
          automountServiceAccountToken: false
          # Their variables could be taken for settings, which also start with BALLAST_.
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: ballast
              image: registry.example/ballast:0.1.0
              command: [ballast]
              args: [run, --config=/etc/ballast/ballast.toml]
              resources:
                requests: {cpu: 100m, memory: 256Mi}
              securityContext:
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: state, mountPath: /var/lib/ballast}
                - {name: config, mountPath: /etc/ballast, readOnly: true}
                - {name: secret, mountPath: /etc/ballast-secret, readOnly: true}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - name: state
              persistentVolumeClaim: {claimName: ballast-state}
            - name: config
              configMap: {name: ballast}
            - name: secret
              secret: {secretName: ballast}
            - name: tmp
              emptyDir: {}
