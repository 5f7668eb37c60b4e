# Each replica is a primary, so that whichever moves is one that takes commits.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: pg
spec:
  replicas: ${REPLICAS}
  podManagementPolicy: ${POLICY}
  selector:
    matchLabels: {app: pg}
  template:
    metadata:
      labels: {app: pg}
    spec:
      # Only a preference, since three replicas must fit in two zones.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: pg}
      securityContext: {fsGroup: 999, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: postgres
          image: localhost/postgresql:dev
          env:
            - {name: PGDATA, value: /data/pgdata}
          command:
            - sh
            - -ec
            - |
              # Like the official image, it creates a database on an empty volume. But it tells the test first.
              data=empty wal=empty
              [ ! -e /data/pgdata/PG_VERSION ] || data=used
              [ ! -e /wal/pg_wal/archive_status ] || wal=used
              wget -q -O /dev/null "${STARTS}/?pod=$HOSTNAME&data=$data&wal=$wal"
              if [ $data = empty ]; then
                initdb --waldir=/wal/pg_wal --wal-segsize=1 --data-checksums --auth=trust --no-locale --no-instructions --no-sync
                echo 'host all all all trust' >>/data/pgdata/pg_hba.conf
                # A snapshot has only what was flushed.
                initdb --sync-only
              fi
              chmod 700 /data/pgdata
              postgres -c listen_addresses='*' -c unix_socket_directories= -c shared_buffers=32MB -c jit=off &
              # A fast shutdown, which that image gets from its STOPSIGNAL. SIGTERM would wait for the clients.
              trap 'kill -INT $!; wait $!; exit' TERM
              wait $!
          # As a readiness probe it would keep the host busy throughout.
          startupProbe:
            exec: {command: [pg_isready, --host=127.0.0.1]}
            periodSeconds: 1
            timeoutSeconds: 30
            failureThreshold: 240
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: wal, mountPath: /wal}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec: &pvc
        storageClassName: ${CLASS}
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
    - metadata:
        name: wal
      spec: *pvc
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pg
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: pg}
