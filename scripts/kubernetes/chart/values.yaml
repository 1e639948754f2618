# Required. The head and its agents both run it.
image: ""
imagePullSecrets: []

# The nodes to test: those with these labels, unless hostList names them.
nodeSelector: nvidia.com/gpu.present=true
hostList: ""

# Members to add to the agents' pods, as for --pod-template.
podTemplate: {}

# The Job fails on a Fail or a Skip. Otherwise it fails only if it could not test.
strict: true

# A finished Job is kept so long, with its log.
keepSeconds: 86400

# Members to add to the spec of the head's pod, such as tolerations.
head: {}

# One test at each install or upgrade.
job:
  enabled: true
  args: [run]

nightly:
  enabled: false
  schedule: 0 2 * * *
  args: [sweep]
  history:
    size: 5Gi
    storageClass: ""
    existingClaim: ""
