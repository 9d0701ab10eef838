# Serves the champion of `reviews` at seqarena-serving-serve-svc:8000, and follows its promotions.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: seqarena-serving
  labels: {app.kubernetes.io/part-of: seqarena}
spec:
  # From: seqarena serve reviews --replicas 2-8 --export-config serve.yaml
  serveConfigV2: |
    proxy_location: EveryNode
    http_options:
      host: 0.0.0.0
      port: 8000
    controller_options:
      runtime_env:
        env_vars:
          RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD: '0'
          RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP: '0'
          RAY_SERVE_USE_GRPC_BY_DEFAULT: '1'
          RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH: '2147483647'
          RAY_SERVE_METRICS_EXPORT_INTERVAL_MS: '2000'
          RAY_SERVE_CONTROL_LOOP_INTERVAL_S: '0.5'
    logging_config:
      log_level: WARNING
      enable_access_log: false
    applications:
    - name: seqarena
      route_prefix: /
      import_path: seqarena.serving.application:build
      runtime_env:
        env_vars:
          RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD: '0'
          RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP: '0'
          RAY_SERVE_USE_GRPC_BY_DEFAULT: '1'
          RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH: '2147483647'
          RAY_SERVE_METRICS_EXPORT_INTERVAL_MS: '2000'
          RAY_SERVE_CONTROL_LOOP_INTERVAL_S: '0.5'
      args:
        models:
        - reviews
        min_replicas: 2
        max_replicas: 8
  rayClusterConfig:
    rayVersion: "2.61.0"
    authOptions: {mode: token, secretName: seqarena-ray}
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 300
      securityContext: &unprivileged {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"  # replicas stay off the head
        dashboard-host: 0.0.0.0
      template:
        spec:
          restartPolicy: Never  # the autoscaler takes each pod for one Ray node
          serviceAccountName: seqarena  # KubeRay gives it the autoscaler's role, so only the head mounts its token
          securityContext: &user
            runAsNonRoot: true
            runAsUser: 1000
            runAsGroup: 1000
            fsGroup: 1000
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: ray-head
              image: seqarena:0.7.0
              envFrom: &settings
                - configMapRef: {name: seqarena}
                - secretRef: {name: seqarena, optional: true}  # not needed where pods have an IAM role
              env: &key
                - name: SEQARENA_API_KEY
                  valueFrom: {secretKeyRef: {name: seqarena-serving, key: api_key}}
              resources:
                limits: {cpu: "2", memory: 8Gi}
              securityContext: *unprivileged
              volumeMounts: &mounts
                - {name: shared-memory, mountPath: /dev/shm}
          volumes: &volumes
            - {name: shared-memory, emptyDir: {medium: Memory}}  # for Ray's object store
    workerGroupSpecs:
      - groupName: cpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            restartPolicy: Never
            serviceAccountName: seqarena
            automountServiceAccountToken: false
            securityContext: *user
            containers:
              - name: ray-worker
                image: seqarena:0.7.0
                envFrom: *settings
                env: *key
                resources:
                  limits: {cpu: "2", memory: 8Gi}
                securityContext: *unprivileged
                volumeMounts: *mounts
            volumes: *volumes
