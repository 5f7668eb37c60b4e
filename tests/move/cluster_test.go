//go:build move

package move

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/apiserver"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const (
	driverName      = "ebs.csi.aws.com"
	driverNamespace = "kube-system"
	socket          = apiserver.StateDir + "/driver.sock"
)

// cluster is the control plane, and the containers of the controller's pod as processes.
type cluster struct {
	client.WithWatch
	logs    string
	ec2     *ec2
	kubelet *kubelet
	// managerAPI stands between the manager and the API server.
	managerAPI *proxy

	// containers are those that deploy/kubernetes ships.
	containers []corev1.Container
	running    map[string]*testbed.Process
	starts     map[string]int
}

func (c *cluster) start(ctx context.Context) (err error) {
	c.running, c.starts = map[string]*testbed.Process{}, map[string]int{}
	if c.ec2, err = startEC2(); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{c.startAPIServer, c.install, c.startControllers, c.startControllerPod} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// run starts a process, whose log is numbered if it is not the first of that name.
func (c *cluster) run(name string, command ...string) (err error) {
	log := name
	if c.starts[name]++; c.starts[name] > 1 {
		log = fmt.Sprintf("%s-%03d", name, c.starts[name])
	}
	c.running[name], err = testbed.StartProcess(c.logs, log, command...)
	return err
}

func (c *cluster) startAPIServer(ctx context.Context) error {
	// That feature needs a newer etcd.
	if err := apiserver.Start(ctx, c.logs, apiserver.Program("etcd"), "--feature-gates=SizeBasedListCostEstimate=false"); err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", apiserver.Kubeconfig(apiserver.Admin))
	if err = errors.Join(err, v1alpha1.AddToScheme(scheme.Scheme)); err != nil {
		return err
	}
	config.QPS = -1
	c.WithWatch, err = client.NewWithWatch(config, client.Options{})
	return err
}

func (c *cluster) install(ctx context.Context) error {
	for _, folder := range []string{testbed.Binary("deps/snapshot-crds"), "testdata"} {
		if err := apiserver.Kubectl(ctx, "apply", "--server-side", "-k", folder); err != nil {
			return err
		}
	}
	var deployment appsv1.Deployment
	err := c.Get(ctx, client.ObjectKey{Namespace: driverNamespace, Name: "ebs-csi-controller"}, &deployment)
	c.containers = deployment.Spec.Template.Spec.Containers
	return errors.Join(err, apiserver.Kubectl(ctx, "get", "volumemoves,volumesnapshots"))
}

// fastAPI keeps tests from queueing behind each other in a controller's rate limiter.
func fastAPI() []string { return []string{"--kube-api-qps=500", "--kube-api-burst=1000"} }

func (c *cluster) startControllers(ctx context.Context) (err error) {
	flags := append(fastAPI(), "--kubeconfig="+apiserver.Kubeconfig(apiserver.Admin))
	unelected := slices.Concat(flags, []string{"--leader-elect=false", "--secure-port=0"})
	c.kubelet, err = startKubelet(ctx, c, c.ec2)
	return errors.Join(err,
		c.addNode(ctx, "system", zoneA, nil),
		c.run("kube-controller-manager", slices.Concat([]string{
			apiserver.Program("kube-controller-manager"), "--flex-volume-plugin-dir=" + apiserver.StateDir + "/flexvolume",
			"--controllers=persistentvolume-binder,pvc-protection,pv-protection,attachdetach,volumeattributesclass-protection-controller," +
				"ephemeral-volume,statefulset,deployment,replicaset,job,disruption,resourcequota,garbagecollector,namespace,clusterrole-aggregation",
		}, unelected)...),
		c.run("kube-scheduler", append([]string{apiserver.Program("kube-scheduler")}, unelected...)...),
		c.run("snapshot-controller", append([]string{testbed.Binary("sidecars/snapshot-controller")}, flags...)...),
	)
}

func (c *cluster) startControllerPod(ctx context.Context) (err error) {
	if err := c.run("driver", c.driverCommand("controller", "--endpoint="+socket, "--v=2", "--zone-fallback", "--read-lag-bound=1s",
		"--kubeconfig="+apiserver.Kubeconfig(apiserver.Controller))...); err != nil {
		return err
	}
	if c.managerAPI, err = startProxy("manager", apiserver.Controller); err != nil {
		return err
	}
	for _, name := range []string{"csi-provisioner", "csi-attacher", "csi-resizer", "csi-snapshotter", "manager"} {
		err = errors.Join(err, c.startContainer(name))
	}
	return errors.Join(err, apiserver.Kubectl(ctx, "-n", driverNamespace, "wait", "--for=condition=Available", "deployment/ebs-csi-controller",
		"--timeout="+time.Minute.String()))
}

func (c *cluster) driverCommand(args ...string) []string {
	backends := testutil.Must(filepath.Abs("testdata/backends.yaml"))
	return slices.Concat([]string{"env", "AWS_REGION=us-west-2", "CSI_NODE_NAME=system", "AWS_ENDPOINT_URL=" + c.ec2.url, testbed.Binary("zonal-driver")}, args, []string{"--backends-file=" + backends})
}

// startContainer runs a container of the controller's pod with its shipped flags, which later ones override.
func (c *cluster) startContainer(name string) error {
	i := slices.IndexFunc(c.containers, func(container corev1.Container) bool { return container.Name == name })
	if i < 0 {
		return fmt.Errorf("the controller's pod has no container %s", name)
	}
	// The provisioner prefers the variable to its flag.
	program := []string{"env", "-u", "KUBECONFIG", testbed.Binary("sidecars/" + name)}
	flags := append(fastAPI(), "--leader-election=false", "--kubeconfig="+apiserver.Kubeconfig(apiserver.Controller))
	switch name {
	case "csi-provisioner": // Nothing may wait for the finalizer that a failed restore leaves on its VolumeSnapshot.
		flags = append(flags, "--snapshot-orphan-sweep-interval=24h")
	case "manager":
		program = []string{"env", "POD_NAMESPACE=" + driverNamespace, "POD_NAME=controller", testbed.Binary("zonal-manager")}
		flags = []string{"--kubeconfig=" + apiserver.Kubeconfig("manager")}
	}
	return c.run(name, slices.Concat(program, c.containers[i].Args, flags, []string{"--csi-address=" + socket})...)
}
