# Needs the KubeRay operator, 1.6 or newer, and the image of Dockerfile where it says CHANGE-ME.
# rayflow.toml comes from a Secret that only the head mounts; see docs/clusters.md.
#
#   kubectl create secret generic rayflow-toml --from-file=rayflow.toml
#   kubectl apply -f kuberay.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: rayflow-ray
data:
  RAY_memory_monitor_refresh_ms: "0"
  RAY_worker_niceness: "0"
  RAY_USAGE_STATS_ENABLED: "0"
  RAY_USAGE_STATS_REPORT_URL: disabled
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: rayflow
spec:
  rayVersion: 2.61.0
  # The operator makes the token, keeps it in a Secret, and gives it to every container.
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  autoscalerOptions: {version: v2, idleTimeoutSeconds: 600}
  headGroupSpec:
    # With no CPUs, the head keeps to the services.
    rayStartParams: {num-cpus: "0"}
    template:
      spec:
        terminationGracePeriodSeconds: 60
        # The operator replaces the image's entry point. This way the pod's first process reaps orphans.
        shareProcessNamespace: true
        securityContext: &unprivileged {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
        containers:
          - name: head
            image: &image CHANGE-ME
            envFrom: &ray
              - configMapRef: {name: rayflow-ray}
            env:
              - {name: RAYFLOW_WEB_HOST, value: 0.0.0.0}
            resources:
              requests: {cpu: "2", memory: 8Gi}
              limits: {memory: 8Gi}
            ports:
              - {name: gcs-server, containerPort: 6379}
              - {name: dashboard, containerPort: 8265}
              - {name: web, containerPort: 8080}
            volumeMounts:
              - {name: settings, mountPath: /home/rayflow/rayflow/rayflow.toml, subPath: rayflow.toml, readOnly: true}
            lifecycle:
              postStart:
                exec:
                  command:
                    - bash
                    - -c
                    - until ray health-check --address=127.0.0.1:6379 2>/dev/null; do sleep 1; done; rayflow start --web
              preStop:
                exec:
                  command: [rayflow, stop]
        volumes:
          - name: settings
            secret: {secretName: rayflow-toml, defaultMode: 288}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 1
      minReplicas: 1
      maxReplicas: 10
      rayStartParams: {}
      resources: {"queue:etl": "1"}
      template:
        spec:
          shareProcessNamespace: true
          securityContext: *unprivileged
          containers:
            - name: worker
              image: *image
              envFrom: *ray
              resources:
                limits: {cpu: "8", memory: 32Gi}
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 4
      rayStartParams: {}
      labels: {rayflow/reserved: "true"}
      template:
        spec:
          shareProcessNamespace: true
          securityContext: *unprivileged
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: worker
              image: *image
              envFrom: *ray
              resources:
                limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "1"}
---
apiVersion: v1
kind: Service
metadata:
  name: rayflow-web
spec:
  selector: {ray.io/cluster: rayflow, ray.io/node-type: head}
  ports:
    - {name: web, port: 8080, targetPort: web}
