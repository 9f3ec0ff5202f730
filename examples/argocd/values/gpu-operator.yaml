driver:
  version: "580.126.20"
dcgmExporter:
  resources:
    limits: {memory: 512Mi}
