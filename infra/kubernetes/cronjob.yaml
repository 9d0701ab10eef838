# Trains each Monday on the RayCluster, and promotes through the gate. Made from the experiment below, with:
#   seqarena schedule add reviews.yaml --cron '30 2 * * MON' --timezone Europe/Berlin --promote --timeout 3h
#   seqarena schedule export reviews
apiVersion: v1
kind: ConfigMap
metadata:
  name: seqarena-reviews
  labels:
    app.kubernetes.io/part-of: seqarena
data:
  experiment.yaml: |
    format_version: 1
    name: reviews
    data:
      path: s3://my-bucket/data/reviews.csv
    search:
      budget: 1h
    resources:
      gpus_per_worker: 0.5
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: seqarena-reviews
  labels:
    app.kubernetes.io/part-of: seqarena
spec:
  schedule: 30 2 * * MON
  timeZone: Europe/Berlin
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      activeDeadlineSeconds: 12600
      backoffLimit: 2
      podFailurePolicy:
        rules:
        - action: Ignore
          onPodConditions:
          - type: DisruptionTarget
            status: 'True'
        - action: FailJob
          onExitCodes:
            operator: In
            values:
            - 1
            - 2
      template:
        spec:
          restartPolicy: Never
          serviceAccountName: seqarena
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            runAsGroup: 1000
            fsGroup: 1000
            seccompProfile:
              type: RuntimeDefault
          initContainers:
          - name: add
            image: seqarena:0.7.0
            command:
            - seqarena
            - schedule
            - add
            - /experiment/experiment.yaml
            - --name=reviews
            - --cron=30 2 * * MON
            - --timezone=Europe/Berlin
            - --jobs-url=http://seqarena-head-svc:8265
            - --timeout=10800.0s
            - --promote
            - --replace
            envFrom:
            - configMapRef:
                name: seqarena
            - secretRef:
                name: seqarena
                optional: true
            env:
            - name: SEQARENA_WORKSPACE
              value: /workspace
            - name: RAY_AUTH_MODE
              value: token
            - name: RAY_AUTH_TOKEN
              valueFrom:
                secretKeyRef:
                  name: seqarena-ray
                  key: auth_token
            volumeMounts:
            - name: experiment
              mountPath: /experiment
              readOnly: true
            - name: workspace
              mountPath: /workspace
            resources:
              requests:
                cpu: 250m
                memory: 2Gi
            securityContext:
              allowPrivilegeEscalation: false
              capabilities:
                drop:
                - ALL
          containers:
          - name: trigger
            image: seqarena:0.7.0
            command:
            - seqarena
            - schedule
            - trigger
            - --attach
            - --
            - reviews
            envFrom:
            - configMapRef:
                name: seqarena
            - secretRef:
                name: seqarena
                optional: true
            env:
            - name: SEQARENA_WORKSPACE
              value: /workspace
            - name: RAY_AUTH_MODE
              value: token
            - name: RAY_AUTH_TOKEN
              valueFrom:
                secretKeyRef:
                  name: seqarena-ray
                  key: auth_token
            volumeMounts:
            - name: experiment
              mountPath: /experiment
              readOnly: true
            - name: workspace
              mountPath: /workspace
            resources:
              requests:
                cpu: 250m
                memory: 2Gi
            securityContext:
              allowPrivilegeEscalation: false
              capabilities:
                drop:
                - ALL
          volumes:
          - name: experiment
            configMap:
              name: seqarena-reviews
          - name: workspace
            emptyDir: {}
