apiVersion: v1
kind: Service
metadata:
  name: ebs-csi-controller
  namespace: kube-system
  labels:
    app: ebs-csi-controller
    app.kubernetes.io/name: aws-ebs-csi-driver
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "3301"
spec:
  selector:
    app: ebs-csi-controller
  ports:
    - {name: metrics, port: 3301, targetPort: metrics}
---
apiVersion: v1
kind: Service
metadata:
  name: ebs-csi-node
  namespace: kube-system
  labels:
    app: ebs-csi-node
    app.kubernetes.io/name: aws-ebs-csi-driver
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "3302"
spec:
  selector:
    app: ebs-csi-node
  ports:
    - {name: metrics, port: 3302, targetPort: metrics}
---
apiVersion: v1
kind: Service
metadata:
  name: ebs-csi-controller-provisioner
  namespace: kube-system
  labels:
    app: ebs-csi-controller-provisioner
    app.kubernetes.io/name: aws-ebs-csi-driver
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "3302"
spec:
  selector:
    app: ebs-csi-controller
  ports:
    - {name: metrics, port: 3302, targetPort: metrics-prov}
---
apiVersion: v1
kind: Service
metadata:
  name: ebs-csi-controller-attacher
  namespace: kube-system
  labels:
    app: ebs-csi-controller-attacher
    app.kubernetes.io/name: aws-ebs-csi-driver
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "3303"
spec:
  selector:
    app: ebs-csi-controller
  ports:
    - {name: metrics, port: 3303, targetPort: metrics-attach}
---
apiVersion: v1
kind: Service
metadata:
  name: ebs-csi-controller-resizer
  namespace: kube-system
  labels:
    app: ebs-csi-controller-resizer
    app.kubernetes.io/name: aws-ebs-csi-driver
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "3304"
spec:
  selector:
    app: ebs-csi-controller
  ports:
    - {name: metrics, port: 3304, targetPort: metrics-resizer}
---
apiVersion: v1
kind: Service
metadata:
  name: ebs-csi-controller-liveness-probe
  namespace: kube-system
  labels:
    app: ebs-csi-controller-liveness-probe
    app.kubernetes.io/name: aws-ebs-csi-driver
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "3305"
spec:
  selector:
    app: ebs-csi-controller
  ports:
    - {name: metrics, port: 3305, targetPort: metrics-lp}
---
# Its port goes by name, so it has no endpoints without the snapshots component.
apiVersion: v1
kind: Service
metadata:
  name: ebs-csi-controller-snapshotter
  namespace: kube-system
  labels:
    app: ebs-csi-controller-snapshotter
    app.kubernetes.io/name: aws-ebs-csi-driver
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "3306"
spec:
  selector:
    app: ebs-csi-controller
  ports:
    - {name: metrics, port: 3306, targetPort: metrics-snap}
---
# Its port goes by name, so it has no endpoints without the volume-modifier component.
apiVersion: v1
kind: Service
metadata:
  name: ebs-csi-controller-volumemodifier
  namespace: kube-system
  labels:
    app: ebs-csi-controller-volumemodifier
    app.kubernetes.io/name: aws-ebs-csi-driver
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "3307"
spec:
  selector:
    app: ebs-csi-controller
  ports:
    - {name: metrics, port: 3307, targetPort: metrics-volmod}
---
# Its port goes by name, so it has no endpoints without the manager component. Scrape it with
# honor_labels, since its metrics have a namespace label of their own.
apiVersion: v1
kind: Service
metadata:
  name: ebs-csi-controller-manager
  namespace: kube-system
  labels:
    app: ebs-csi-controller-manager
    app.kubernetes.io/name: aws-ebs-csi-driver
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "3309"
spec:
  selector:
    app: ebs-csi-controller
  ports:
    - {name: metrics, port: 3309, targetPort: metrics-manager}
