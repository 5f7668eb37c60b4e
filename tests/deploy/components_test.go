package deploy

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/net/http/httpproxy"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/zonal-csi/zonal/internal/testutil"
)

func TestBaseAndEveryComponentAreValid(t *testing.T) {
	t.Run("base", func(t *testing.T) { checkSound(t, kustomized(t, nil)) })
	t.Run("all", func(t *testing.T) { checkSound(t, kustomized(t, components(t))) })
	for _, name := range components(t) {
		t.Run(name, func(t *testing.T) { checkSound(t, kustomized(t, []string{name})) })
	}
}

// withSortedFlags orders each container's flags by name, in place. Only the order of a repeated one has a meaning.
// It also orders the containers that components add.
func withSortedFlags(o objects) objects {
	const baseContainers = 5
	name := func(arg any) string { name, _, _ := strings.Cut(fmt.Sprint(arg), "="); return name }
	for _, key := range []string{controllerKey, nodeKey} {
		containers, _, _ := unstructured.NestedFieldNoCopy(o[key], "spec", "template", "spec", "containers")
		if all := containers.([]any); len(all) > baseContainers {
			slices.SortFunc(all[baseContainers:], func(a, b any) int {
				return strings.Compare(name(a.(map[string]any)["name"]), name(b.(map[string]any)["name"]))
			})
		}
		for _, container := range containers.([]any) {
			args := container.(map[string]any)["args"].([]any)
			slices.SortStableFunc(args[1:], func(a, b any) int { return strings.Compare(name(a), name(b)) })
		}
	}
	return o
}

func TestOrderOfComponentsDoesNotMatter(t *testing.T) {
	names := components(t)
	for i, first := range names {
		for _, second := range names[:i] {
			t.Run(first+","+second, func(t *testing.T) {
				equal(t, withSortedFlags(kustomized(t, []string{first, second})), withSortedFlags(kustomized(t, []string{second, first})))
			})
		}
	}
}

// The kustomize of kubectl 1.25 and 1.26 drops a local-config resource once a nested component has run, before a replacement reads it.
func TestNoComponentHasBothALocalResourceAndAComponent(t *testing.T) {
	for _, name := range folders(t, "components") {
		dir := filepath.Join(manifests, "components", name)
		var k types.Kustomization
		testutil.NoError(t, k.Unmarshal([]byte(testutil.ReadFile(t, filepath.Join(dir, "kustomization.yaml")))))
		for _, file := range k.Resources {
			if len(k.Components) > 0 && strings.Contains(testutil.ReadFile(t, filepath.Join(dir, file)), "config.kubernetes.io/local-config") {
				t.Errorf("%s lists %s: use a configMapGenerator, which runs later", name, file)
			}
		}
	}
}

func TestComponentsKeepAUsersArguments(t *testing.T) {
	patch := types.Patch{
		Target: &types.Selector{ResId: resid.ResId{Gvk: resid.Gvk{Kind: "Deployment"}}},
		Patch:  `[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--default-zone=us-west-2a"}]`,
	}
	plugin := container(t, kustomizedOver(t, "overlays/eks-irsa", components(t), patch).controller(t), "ebs-plugin")
	hasArgs(t, plugin, "--zone-fallback", "--expansion-mode=offline", "--default-zone=us-west-2a")
}

func TestOnlyOfflineExpansionLetsTheResizerWatchPods(t *testing.T) {
	for offline, o := range map[bool]objects{false: kustomized(t, nil), true: kustomized(t, []string{"offline-expansion"})} {
		for _, pod := range []corev1.PodSpec{o.controller(t), o.node(t)} {
			equal(t, flagValue(container(t, pod, "ebs-plugin"), "--expansion-mode=") == "offline", offline)
		}
		equal(t, flagValue(container(t, o.controller(t), "csi-resizer"), "--handle-volume-inuse-error="), strconv.FormatBool(offline))
		rules := get[rbacv1.ClusterRole](t, o, "ClusterRole/ebs-external-resizer-role").Rules
		equal(t, slices.ContainsFunc(rules, func(r rbacv1.PolicyRule) bool { return slices.Contains(r.Resources, "pods") }), offline)
	}
}

func TestEachMetricsServiceReachesAContainerThatListens(t *testing.T) {
	o := kustomized(t, append(withManager("metrics"), "volume-modifier"))
	listening := map[string]int32{}
	for app, pod := range map[string]corev1.PodSpec{"ebs-csi-controller": o.controller(t), "ebs-csi-node": o.node(t)} {
		for _, c := range pod.Containers {
			for _, port := range c.Ports {
				address := flagValue(c, "--http-endpoint=") + flagValue(c, "--metrics-address=") + flagValue(c, "--metrics-bind-address=")
				if strings.HasPrefix(port.Name, "metrics") && address == ":"+strconv.Itoa(int(port.ContainerPort)) {
					listening[app+"/"+port.Name] = port.ContainerPort
				}
			}
		}
	}
	served := map[string]int32{}
	for _, key := range o.keys("Service") {
		service := get[corev1.Service](t, o, key).Spec
		served[service.Selector["app"]+"/"+service.Ports[0].TargetPort.StrVal] = service.Ports[0].Port
	}
	equal(t, served, listening)
	equal(t, len(served), 9)
}

func TestEndpointsComeFromTheIncumbentsConfigMap(t *testing.T) {
	got := map[string]string{}
	for _, v := range container(t, kustomized(t, nil).controller(t), "ebs-plugin").Env {
		if from := v.ValueFrom; from != nil && from.ConfigMapKeyRef != nil && from.ConfigMapKeyRef.Name == "aws-meta" {
			got[v.Name] = from.ConfigMapKeyRef.Key
		}
	}
	equal(t, got, map[string]string{"AWS_EC2_ENDPOINT": "endpoint", "AWS_SAGEMAKER_ENDPOINT": "sagemaker_endpoint"})
}

func TestNVMeMetricsFollowKubeletsDirectory(t *testing.T) {
	plugin := container(t, kustomized(t, []string{"metrics", "kubelet-dir"}).node(t), "ebs-plugin")
	plugin.Args = expandedArgs(plugin)
	hasArgs(t, plugin, "--csi-mount-point-prefix=/var/lib/k0s/kubelet/plugins/kubernetes.io/csi/ebs.csi.aws.com/")
}

func TestProxyCarriesAWSCallsButNotLocalOnes(t *testing.T) {
	plugin := container(t, kustomized(t, []string{"proxy"}).controller(t), "ebs-plugin")
	// Kubelet expands $(NAME) from the Service variables and from those listed earlier.
	settings := map[string]string{"http_proxy": "http://proxy.test:3128", "no_proxy": ".corp.test"}
	env := map[string]string{"KUBERNETES_SERVICE_HOST": "10.96.0.1"}
	for _, v := range plugin.Env {
		if v.ValueFrom != nil && v.ValueFrom.ConfigMapKeyRef != nil {
			v.Value = settings[v.ValueFrom.ConfigMapKeyRef.Key]
		}
		for name, value := range env {
			v.Value = strings.ReplaceAll(v.Value, "$("+name+")", value)
		}
		env[v.Name] = v.Value
	}
	// This is the code by which net/http decides. It connects to nothing.
	proxyFor := (&httpproxy.Config{HTTPProxy: env["HTTP_PROXY"], HTTPSProxy: env["HTTPS_PROXY"], NoProxy: env["NO_PROXY"]}).ProxyFunc()
	for host, proxied := range map[string]bool{
		"ec2.us-west-2.amazonaws.com": true, "sts.us-west-2.amazonaws.com": true,
		"169.254.169.254": false, "[fd00:ec2::254]": false, "169.254.170.23": false, "[fd00:ec2::23]": false,
		"10.96.0.1:443": false, "kubernetes.default.svc": false, "ec2.corp.test": false,
	} {
		for _, scheme := range []string{"http", "https"} {
			if proxy, err := proxyFor(&url.URL{Scheme: scheme, Host: host}); err != nil || (proxy != nil) != proxied {
				t.Errorf("%s://%s goes through %v (%v)", scheme, host, proxy, err)
			}
		}
	}
	equal(t, inVolume(t, plugin, env["SSL_CERT_DIR"]+"/ca.crt"), "private-ca/ca.crt")
}
