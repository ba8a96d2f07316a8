# Velero tries to snapshot every CSI claim. A listener volume has no snapshots, so the backup would end as PartiallyFailed.
# This policy skips the files of those volumes; their claims are still saved. Name it in each backup or schedule:
#
#   velero backup create nightly --resource-policies-configmap skip-listener-volumes
#
# A backup takes one such ConfigMap. If you have one already, put this policy first in its list.
apiVersion: v1
kind: ConfigMap
metadata:
  name: skip-listener-volumes
  namespace: velero
data:
  policy.yaml: |
    version: v1
    volumePolicies:
      - conditions:
          csi: {driver: listeners.stackable.tech}
        action: {type: skip}
