# One experiment, on a cluster that is made for it and deleted afterwards.
apiVersion: v1
kind: ConfigMap
metadata:
  name: seqarena-job
  labels: {app.kubernetes.io/part-of: seqarena}
data:
  experiment.yaml: |
    name: reviews
    data: {path: "s3://my-bucket/data/reviews.csv"}
    search: {budget: 1h}
    resources: {gpus_per_worker: 0.5}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: seqarena-job
  labels: {app.kubernetes.io/part-of: seqarena}
spec:
  entrypoint: seqarena run /experiment/experiment.yaml --address auto
  backoffLimit: 1  # a retry gets a new cluster, and goes on from the trials in SEQARENA_STORAGE
  activeDeadlineSeconds: 10800
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 300
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token, secretName: seqarena-ray}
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
                - {name: experiment, mountPath: /experiment, readOnly: true}
          volumes: &volumes
            - {name: shared-memory, emptyDir: {medium: Memory}}  # for Ray's object store and NCCL
            - {name: huggingface, emptyDir: {}}  # a ReadWriteMany claim here keeps models between jobs
            - {name: experiment, configMap: {name: seqarena-job}}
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
  submitterPodTemplate:  # KubeRay adds the command and Ray's token
    spec:
      restartPolicy: Never
      serviceAccountName: seqarena
      automountServiceAccountToken: false
      securityContext: *user
      containers:
        - name: ray-job-submitter
          image: seqarena:0.7.0
          resources:
            limits: {cpu: "1", memory: 1Gi}
          securityContext: *unprivileged
