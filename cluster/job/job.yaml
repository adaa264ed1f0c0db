# Written by `make manifests`. Make your changes in kustomization.yaml.
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: parsearch-job
spec:
  job:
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
      initContainers:
      - name: doctor
        image: parsearch
        command:
        - parsearch
        - doctor
        - --timeout=600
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
      containers:
      - name: runner
        image: parsearch
        command:
        - parsearch
        - run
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
        args:
        - --example
        - digits
        - --out
        - /runs/digits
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
  cluster:
    spec:
      scheduler:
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
          containers:
          - name: scheduler
            image: parsearch
            command:
            - dask
            - scheduler
            - --no-dashboard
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
            - name: DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES
              value: '[''distributed.http.health'', ''parsearch.executors.kubernetes.routes'']'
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
            ports:
            - name: tcp-comm
              containerPort: 8786
            - name: http-dashboard
              containerPort: 8787
            readinessProbe:
              httpGet:
                path: /health
                port: http-dashboard
              timeoutSeconds: 5
              periodSeconds: 2
              failureThreshold: 150
            livenessProbe:
              httpGet:
                path: /health
                port: http-dashboard
              timeoutSeconds: 5
              periodSeconds: 30
              failureThreshold: 10
          volumes:
          - name: scratch
            emptyDir: {}
          - name: shared-memory
            emptyDir:
              medium: Memory
          - name: tls
            secret:
              secretName: parsearch-tls
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: parsearch-job
            dask.org/component: scheduler
          ports:
          - name: tcp-comm
            port: 8786
            targetPort: tcp-comm
          - name: http-dashboard
            port: 8787
            targetPort: http-dashboard
      worker:
        replicas: 1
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
          containers:
          - name: worker
            image: parsearch
            command:
            - dask
            - worker
            - --name=$(DASK_WORKER_NAME)
            - --no-nanny
            - --no-dashboard
            - --dashboard-address=:8788
            - --nthreads=$(CORES)
            - --memory-limit=$(MEMORY)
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
            - name: DASK_DISTRIBUTED__WORKER__HTTP__ROUTES
              value: '[''distributed.http.health'']'
            - name: DASK_SCHEDULER_ADDRESS
              value: tls://parsearch-job-scheduler:8786
            - name: CORES
              valueFrom:
                resourceFieldRef:
                  resource: limits.cpu
            - name: MEMORY
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
            resources:
              requests:
                cpu: '2'
                memory: 4Gi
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
            ports:
            - name: http-health
              containerPort: 8788
            livenessProbe:
              httpGet:
                path: /health
                port: http-health
              timeoutSeconds: 5
              periodSeconds: 30
              failureThreshold: 10
            envFrom: []
          volumes:
          - name: scratch
            emptyDir: {}
          - name: shared-memory
            emptyDir:
              medium: Memory
          - name: tls
            secret:
              secretName: parsearch-tls
