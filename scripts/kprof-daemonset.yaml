# SPDX-License-Identifier: GPL-2.0-only
#
# Records each node that has the module loaded and the label kprof=loaded. See docs/kubernetes.md.

apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kprof
  namespace: kprof
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: kprof
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kprof
    spec:
      nodeSelector:
        kprof: loaded
      tolerations:
        - operator: Exists
      # Records hold the host's process IDs.
      hostPID: true
      # Pods' names come from the node's files, and not from the API server.
      automountServiceAccountToken: false
      containers:
        - name: profctl
          # Yours: a Debian image with the profctl package.
          image: registry.example/profctl:1
          command: [/usr/bin/profctl, record]
          args:
            - --all
            - --max-overhead=2
            # Keep the last day on the node.
            - --switch-output=10m
            - --switch-max-files=144
            # Or, in place of those two, push.
            # - --push=http://collector.example:4318
            # - --push-protocol=otlp
            # - --label=hostname=$(NODE_NAME)
          workingDir: /var/lib/kprof
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          securityContext:
            # Nothing less gives a container the host's cgroup namespace.
            privileged: true
            readOnlyRootFilesystem: true
          resources:
            requests:
              cpu: 50m
              memory: 256Mi
            # The rings count too. There is no CPU limit, since a throttled reader loses records.
            limits:
              memory: 1Gi
          volumeMounts:
            - {name: device, mountPath: /dev/kprof}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: pods, mountPath: /var/log/pods, readOnly: true}
            - {name: containers, mountPath: /var/log/containers, readOnly: true}
            - {name: recordings, mountPath: /var/lib/kprof}
      volumes:
        - {name: device, hostPath: {path: /dev/kprof, type: CharDevice}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: pods, hostPath: {path: /var/log/pods, type: Directory}}
        - {name: containers, hostPath: {path: /var/log/containers, type: Directory}}
        - {name: recordings, hostPath: {path: /var/lib/kprof-daemonset, type: DirectoryOrCreate}}
