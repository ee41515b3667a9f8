# Each pod runs one agent under clawrun, and syncs its record before it ends. docs/kubernetes.md explains the settings.
apiVersion: batch/v1
kind: Job
metadata:
  name: agents
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 120
      automountServiceAccountToken: false
      enableServiceLinks: false
      hostUsers: false # Kubernetes allows procMount only in a user namespace.
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
      containers:
        - name: agent
          image: localhost/clawrun:latest
          imagePullPolicy: IfNotPresent
          args: ["$(BUCKET)", bash, -c, "$(TASK)"] # Put your agent in place of bash.
          env:
            - {name: HOSTNAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          envFrom:
            - configMapRef: {name: agents}
          securityContext:
            privileged: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: Unconfined} # The default forbids new namespaces.
            appArmorProfile: {type: Unconfined} # The default forbids mounts.
            procMount: Unmasked # The kernel mounts no new /proc while parts of the old one are covered.
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: work, mountPath: /work}
            - {name: state, mountPath: /var/lib/clawrun}
            - {name: home, mountPath: /home/agent}
            - {name: tmp, mountPath: /tmp}
            - {name: credentials, mountPath: /home/agent/.aws, readOnly: true} # clawrun hides ~/.aws.
      volumes:
        - {name: work, emptyDir: {}}
        - {name: state, emptyDir: {}}
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: credentials, secret: {secretName: bucket, defaultMode: 0440}}
