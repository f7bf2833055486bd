# Two shards, a merger that follows them and answers queries, and a further server of its vectors.
# They share only a bucket. Set the image, the broker, the topic and the bucket (my-bucket), make
# the token as daemon.yaml says, and give them the bucket's keys:
#   kubectl create secret generic ri-stream-s3 \
#       --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=...
# The number of shards stands in two places, marked SHARDS. To change it, see docs/shards.md.
apiVersion: v1
kind: Service
metadata: {name: ri-stream-shard}
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # a shard without its broker still has metrics
  selector: {app: ri-stream-shard}
  ports: [{name: http, port: 9464}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ri-stream-shard}
spec:
  serviceName: ri-stream-shard
  replicas: 2  # SHARDS
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: ri-stream-shard}
  template:
    metadata:
      labels: {app: ri-stream-shard}
    spec:
      enableServiceLinks: false  # they would add variables that begin with RI_STREAM_
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: ri-stream
          image: ri-stream:0.3.0
          args: [run, --index, /data/index, -b, "kafka:9092", -t, text, --format, text]
          envFrom: [{secretRef: {name: ri-stream-s3}}]
          env:
            - name: ORDINAL
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
            - {name: RI_STREAM_SHARD, value: "$(ORDINAL)/2"}  # SHARDS
            - {name: RI_STREAM_BACKUP_EVERY, value: 5s}
            - {name: RI_STREAM_BACKUP_TO, value: "s3://my-bucket/backups"}
            - {name: RI_STREAM_LISTEN, value: "0.0.0.0:9464"}
            - {name: RI_STREAM_LOG_FORMAT, value: json}
          ports: [{name: http, containerPort: 9464}]
          startupProbe: {httpGet: {path: /healthz, port: http}, failureThreshold: 30}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 10}
          resources:
            requests: {cpu: "1", memory: 2Gi}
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
---
apiVersion: v1
kind: Service
metadata: {name: ri-stream-merger}
spec:
  clusterIP: None
  # While the bucket is away the merger is not ready, but it still has metrics and answers.
  publishNotReadyAddresses: true
  selector: {app: ri-stream-merger}
  ports: [{name: http, port: 9464}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ri-stream-merger}
spec:
  serviceName: ri-stream-merger
  replicas: 1
  selector:
    matchLabels: {app: ri-stream-merger}
  template:
    metadata:
      labels: {app: ri-stream-merger}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: ri-stream
          image: ri-stream:0.3.0
          args: [run, --index, /data/index, --merge-from, "s3://my-bucket/backups"]
          envFrom: [{secretRef: {name: ri-stream-s3}}]
          env:
            # A merger on a new volume continues the space of the snapshots that it finds here.
            - {name: RI_STREAM_PUBLISH_TO, value: "s3://my-bucket/vectors"}
            - {name: RI_STREAM_LISTEN, value: "0.0.0.0:9464"}
            - {name: RI_STREAM_LOG_FORMAT, value: json}
            - name: RI_STREAM_TOKEN
              valueFrom: {secretKeyRef: {name: ri-stream, key: token}}
          ports: [{name: http, containerPort: 9464}]
          startupProbe: {httpGet: {path: /healthz, port: http}, failureThreshold: 30}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 10}
          resources:
            requests: {cpu: "2", memory: 3Gi}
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
          requests: {storage: 80Gi}
---
# Optional: servers that answer from the merger's snapshots alone. Run as many as you need.
apiVersion: v1
kind: Service
metadata: {name: ri-stream-vectors}
spec:
  selector: {app: ri-stream-vectors}
  ports: [{name: http, port: 9464}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ri-stream-vectors}
spec:
  selector:
    matchLabels: {app: ri-stream-vectors}
  template:
    metadata:
      labels: {app: ri-stream-vectors}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: ri-stream
          image: ri-stream:0.3.0
          args: [serve, "s3://my-bucket/vectors"]
          envFrom: [{secretRef: {name: ri-stream-s3}}]
          env:
            - {name: TMPDIR, value: /data}  # for its copy of the snapshots
            - {name: RI_STREAM_LISTEN, value: "0.0.0.0:9464"}
            - {name: RI_STREAM_LOG_FORMAT, value: json}
            - name: RI_STREAM_TOKEN
              valueFrom: {secretKeyRef: {name: ri-stream, key: token}}
          ports: [{name: http, containerPort: 9464}]
          startupProbe: {httpGet: {path: /healthz, port: http}, failureThreshold: 30}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 10}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          volumeMounts: [{name: scratch, mountPath: /data}]
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - {name: scratch, emptyDir: {}}
