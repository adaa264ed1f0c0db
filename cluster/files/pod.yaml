# Written by `make manifests`. Make your changes in kustomization.yaml.
apiVersion: v1
kind: Pod
metadata:
  name: parsearch-files
spec:
  automountServiceAccountToken: false
  enableServiceLinks: false
  shareProcessNamespace: true
  terminationGracePeriodSeconds: 10
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    fsGroup: 1000
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile:
      type: RuntimeDefault
  restartPolicy: Never
  containers:
  - name: files
    image: parsearch
    command:
    - sleep
    - '3600'
    env:
    - name: HOME
      value: /tmp
    - name: DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION
      value: 'True'
    - name: DASK_DISTRIBUTED__COMM__DEFAULT_SCHEME
      value: tls
    - name: DASK_DISTRIBUTED__COMM__TLS__CA_FILE
      value: /tls/tls.crt
    - name: DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT
      value: /tls/tls.crt
    - name: DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY
      value: /tls/tls.key
    - name: DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT
      value: /tls/tls.crt
    - name: DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY
      value: /tls/tls.key
    - name: DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT
      value: /tls/tls.crt
    - name: DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY
      value: /tls/tls.key
    - name: DASK_SCHEDULER_ADDRESS
      value: tls://parsearch-job-scheduler:8786
    resources:
      requests:
        cpu: 250m
        memory: 256Mi
      limits:
        cpu: '2'
        memory: 4Gi
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities:
        drop:
        - ALL
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - name: scratch
      mountPath: /tmp
    - name: shared-memory
      mountPath: /dev/shm
    - name: tls
      mountPath: /tls
      readOnly: true
    - name: runs
      mountPath: /runs
  volumes:
  - name: scratch
    emptyDir: {}
  - name: shared-memory
    emptyDir:
      medium: Memory
  - name: tls
    secret:
      secretName: parsearch-tls
  - name: runs
    persistentVolumeClaim:
      claimName: parsearch-runs
