# One daemon that reads a whole topic. Set the image, the broker and the topic, and make the token:
#   kubectl create secret generic ri-stream --from-literal=token="$(openssl rand -hex 16)"
apiVersion: v1
kind: Service
metadata: {name: ri-stream}
spec:
  clusterIP: None
  # While the broker is away the daemon is not ready, but it still has metrics and answers.
  publishNotReadyAddresses: true
  selector: {app: ri-stream}
  ports: [{name: http, port: 9464}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ri-stream}
spec:
  serviceName: ri-stream
  replicas: 1
  selector:
    matchLabels: {app: ri-stream}
  template:
    metadata:
      labels: {app: ri-stream}
    spec:
      enableServiceLinks: false  # they would add variables that begin with RI_STREAM_
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: ri-stream
          image: ri-stream:0.3.0
          args: [run, --index, /data/index, -b, "kafka:9092", -t, text, --format, text]
          env:
            - {name: RI_STREAM_LISTEN, value: "0.0.0.0:9464"}
            - {name: RI_STREAM_LOG_FORMAT, value: json}
            - name: RI_STREAM_TOKEN
              valueFrom: {secretKeyRef: {name: ri-stream, key: token}}
          ports: [{name: http, containerPort: 9464}]
          startupProbe: {httpGet: {path: /healthz, port: http}, failureThreshold: 30}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 10}
          resources:
            requests: {cpu: "1", memory: 3Gi}
          volumeMounts: [{name: data, mountPath: /data}]
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
