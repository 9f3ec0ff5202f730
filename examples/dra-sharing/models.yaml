# A plain manifest: two model servers on one GPU, through the template of sharing.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: models
  namespace: inference
spec:
  replicas: 1
  selector:
    matchLabels: {app: models}
  template:
    metadata:
      labels: {app: models}
    spec:
      resourceClaims:
      - name: gpu
        resourceClaimTemplateName: half-each
      containers:
      - name: embedder
        image: registry.example.com/ml/embedder:1.4.0
        resources:
          claims: [{name: gpu}]
      - name: reranker
        image: registry.example.com/ml/reranker:2.1.0
        resources:
          claims: [{name: gpu}]
