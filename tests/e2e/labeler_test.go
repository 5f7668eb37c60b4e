package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// The labeler and a node plugin without IMDS run in a pod of their own, so that the installed driver need not restart.
func TestNodeWithoutIMDSReportsTheLimitOfTheLabelersLabels(t *testing.T) {
	t.Parallel()
	need(t, suite.overlay != "" && suite.simulator != "", "-overlay and -simulator")
	s := begin(t)
	const interfaces, volumes = "ebs.csi.aws.com/enis-count", "ebs.csi.aws.com/non-csi-ebs-volumes-count"
	s.afterwards(func() { s.mustKubectl("label", "nodes", "--all", interfaces+"-", volumes+"-") })
	s.start(s.labelerPod())
	pod := s.awaitRunning("labeler")
	s.afterwards(func() { s.stop(pod) })
	connection, err := grpc.NewClient("passthrough:///"+pod.Status.PodIP+":10000", grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	testutil.NoError(s, err)
	defer connection.Close()

	node := pod.Spec.NodeName
	registered, err := s.kube.StorageV1().CSINodes().Get(s.ctx(), node, metav1.GetOptions{})
	testutil.NoError(s, err)
	want := int64(*registered.Spec.Drivers[0].Allocatable.Count)
	s.await("the limit that IMDS gives", func() error {
		info, err := csi.NewNodeClient(connection).NodeGetInfo(s.ctx(), &csi.NodeGetInfoRequest{})
		if err == nil && info.GetMaxVolumesPerNode() != want {
			// Another test may have deleted a PV while it was counted. Without its label, the Node is counted again.
			s.mustKubectl("label", "node", node, volumes+"-")
			return fmt.Errorf("it is %d, and not %d", info.GetMaxVolumesPerNode(), want)
		}
		return err
	})
	s.mustKubectl("label", "node", node, interfaces+"-")
	s.await("a lost label to return", func() error {
		if labels := s.node(node).Labels; labels[interfaces] == "" {
			return fmt.Errorf("the labels are %v", labels)
		}
		return nil
	})
}

// labelerPod has the container of the component metadata-labeler, under that component's roles.
func (s *scenario) labelerPod() *corev1.Pod {
	s.Helper()
	var deployment appsv1.Deployment
	var role rbacv1.ClusterRole
	var leases rbacv1.Role
	wanted := map[string]any{"Deployment/" + string(controller): &deployment, "ClusterRole/ebs-metadata-labeler-role": &role, "Role/ebs-csi-leases-role": &leases}
	for _, object := range s.decode(s.kustomize(s.write(kustomization{Resources: []string{s.overlay}, Components: []string{componentFolder("metadata-labeler")}}))) {
		if into := wanted[object.GetKind()+"/"+object.GetName()]; into != nil {
			testutil.NoError(s, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, into))
		}
	}
	own := metav1.ObjectMeta{Name: s.sharedName("labeler")}
	ofNodePlugin := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"get"}}
	_, err := s.kube.RbacV1().ClusterRoles().Create(s.ctx(), &rbacv1.ClusterRole{ObjectMeta: own, Rules: append(role.Rules, ofNodePlugin)}, metav1.CreateOptions{})
	testutil.NoError(s, err)
	s.afterwards(func() { s.mustKubectl("delete", "--ignore-not-found", "clusterrole,clusterrolebinding", own.Name) })
	_, err = s.kube.RbacV1().Roles(s.namespace).Create(s.ctx(), &rbacv1.Role{ObjectMeta: own, Rules: leases.Rules}, metav1.CreateOptions{})
	testutil.NoError(s, err)
	account := "--serviceaccount=" + s.namespace + ":default"
	s.mustKubectl("create", "clusterrolebinding", own.Name, "--clusterrole="+own.Name, account)
	s.mustKubectl("create", "rolebinding", own.Name, "--namespace="+s.namespace, "--role="+own.Name, account)

	spec := deployment.Spec.Template.Spec
	labeler := spec.Containers[slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == "metadata-labeler" })]
	plugin := corev1.Container{
		Name: driverContainer, Image: labeler.Image, ImagePullPolicy: labeler.ImagePullPolicy,
		Args: strings.Fields("node --endpoint=tcp://0.0.0.0:10000 --metadata-sources=imds,metadata-labeler"),
		Env:  slices.Concat(labeler.Env, []corev1.EnvVar{{Name: "AWS_EC2_METADATA_DISABLED", Value: "true"}, {Name: "DISABLE_TAINT_WATCHER", Value: "true"}}),
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "labeler"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{labeler, plugin}, Volumes: spec.Volumes, SecurityContext: spec.SecurityContext},
	}
}
