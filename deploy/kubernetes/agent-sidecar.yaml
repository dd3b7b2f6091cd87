# Adds the agent to each broker's pod. It is a patch for the brokers' StatefulSet, and applying it restarts them:
#
#   kubectl create secret generic ballast-agent --from-file=tls.crt --from-file=tls.key --from-file=token
#   kubectl patch statefulset kafka --patch-file agent-sidecar.yaml
#
# The certificate must cover the host names that the brokers advertise. Set the image, the user, and the name and path
# of the broker's volume to yours.
spec:
  template:
    spec:
      containers:
        - name: ballast-agent
          image: registry.example/ballast:0.1.0
          command: [ballast-agent]
          args:
            - serve
            - --log-dir=/var/lib/kafka/data
            - --listen=0.0.0.0:7645
            - --metrics-listen=off
            - --tls-cert=/etc/ballast-agent/tls.crt
            - --tls-key=/etc/ballast-agent/tls.key
            - --token-file=/etc/ballast-agent/token
          ports:
            - name: ballast-agent
              containerPort: 7645
          # No probes: a sidecar that is not ready takes its broker out of its Services.
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          securityContext:
            # The user that Kafka runs as, who can read the log dirs.
            runAsUser: 1000
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            # The broker's own volume, at the path where the broker has it.
            - name: data
              mountPath: /var/lib/kafka/data
              readOnly: true
            - name: ballast-agent
              mountPath: /etc/ballast-agent
              readOnly: true
      volumes:
        - name: ballast-agent
          secret:
            secretName: ballast-agent
