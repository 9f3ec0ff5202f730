apiVersion: apps/v1
kind: Deployment
metadata:
  name: gitopsd
  labels:
    app.kubernetes.io/name: gitopsd
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: gitopsd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gitopsd
    spec:
      serviceAccountName: gitopsd
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      # A driver rollout that gitopsd starts may drain the node under one of its replicas.
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: gitopsd
      containers:
      - name: controller
        image: gitopsd:0.1.0  # set your own build's name in an overlay: docs/running.md
        args:
        - run
        - --listen=:8080
        - --log-format=json
        - --namespace=$(POD_NAMESPACE)
        - --allowed-host=gitopsd.$(POD_NAMESPACE).svc
        - --allowed-host=gitopsd.$(POD_NAMESPACE).svc.cluster.local
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: XDG_CACHE_HOME
          value: /cache
        ports:
        - name: http
          containerPort: 8080
        startupProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 2
          failureThreshold: 60
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 20
          timeoutSeconds: 10
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          timeoutSeconds: 5
        resources:
          requests: {cpu: 100m, memory: 256Mi}
          limits: {memory: 2Gi}  # with two runs of Helm at their limit
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        volumeMounts:
        - {name: cache, mountPath: /cache}
        - {name: tmp, mountPath: /tmp}
      volumes:
      - {name: cache, emptyDir: {}}
      - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: gitopsd
  labels:
    app.kubernetes.io/name: gitopsd
spec:
  selector:
    app.kubernetes.io/name: gitopsd
  ports:
  - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gitopsd
  labels:
    app.kubernetes.io/name: gitopsd
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: gitopsd
