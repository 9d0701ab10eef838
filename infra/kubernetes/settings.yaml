# What every pod is told. Edit these, and make the Secrets that docs/infra.md lists.
apiVersion: v1
kind: ConfigMap
metadata:
  name: seqarena
  labels: {app.kubernetes.io/part-of: seqarena}
data:
  MLFLOW_TRACKING_URI: http://mlflow:5000  # the server's --allowed-hosts must hold this host and port
  SEQARENA_STORAGE: s3://my-bucket/seqarena
  AWS_REGION: us-east-1
  # AWS_ENDPOINT_URL: http://storage:8333  # for an object store other than Amazon's
---
# Every pod runs under this account, and so gets its IAM role and its pull secrets.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: seqarena
  labels: {app.kubernetes.io/part-of: seqarena}
  # annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::000000000000:role/seqarena"}
imagePullSecrets:
  - name: seqarena-registry  # for a private registry; if there is no such Secret, Kubernetes only warns
