# A standing cluster for `seqarena submit` and for cron jobs. GPU workers come with the trials and go when idle.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: seqarena
  labels: {app.kubernetes.io/part-of: seqarena}
spec:
  rayVersion: "2.61.0"
  authOptions: {mode: token, secretName: seqarena-ray}
  upgradeStrategy: {type: Recreate}  # a new image replaces every pod, and so ends the running jobs
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 300
    securityContext: &unprivileged {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"  # trials stay off the head, whose memory is for each job's driver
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
            resources:
              limits: {cpu: "4", memory: 16Gi}
            securityContext: *unprivileged
            volumeMounts: &mounts
              - {name: shared-memory, mountPath: /dev/shm}
              - {name: huggingface, mountPath: /home/ray/.cache/huggingface}
        volumes: &volumes
          - {name: shared-memory, emptyDir: {medium: Memory}}  # for Ray's object store and NCCL
          - {name: huggingface, emptyDir: {}}  # with a ReadWriteMany claim here, a model is downloaded once for all pods
  workerGroupSpecs:
    - groupName: cpu
      replicas: 1
      minReplicas: 1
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
              resources:
                limits: {cpu: "4", memory: 16Gi}
              securityContext: *unprivileged
              volumeMounts: *mounts
          volumes: *volumes
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          restartPolicy: Never
          serviceAccountName: seqarena
          automountServiceAccountToken: false
          securityContext: *user
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: ray-worker
              image: seqarena:0.7.0-cuda
              envFrom: *settings
              resources:
                limits: {cpu: "6", memory: 24Gi, nvidia.com/gpu: "1"}
              securityContext: *unprivileged
              volumeMounts: *mounts
          volumes: *volumes
