package deploy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/zonal-csi/zonal/internal/testutil"
)

func overlay(t *testing.T, name string) objects {
	t.Helper()
	return build(t, filepath.Join(manifests, "overlays", name))
}

func TestEveryOverlayIsValid(t *testing.T) {
	for _, name := range folders(t, "overlays") {
		t.Run(name, func(t *testing.T) { checkSound(t, overlay(t, name)) })
	}
}

func TestAnUneditedOverlayStopsTheControllerAndSaysWhy(t *testing.T) {
	for _, name := range []string{"eks-irsa", "eks-pod-identity", "self-managed"} {
		region := variable(t, container(t, overlay(t, name).controller(t), "ebs-plugin"), "AWS_REGION").Value
		if !strings.Contains(region, "EDIT_ME") {
			t.Fatalf("%s has the region %s", name, region)
		}
		output, err := runDriver(t, []string{"AWS_REGION=" + region}, "controller", "--endpoint=unix://"+filepath.Join(t.TempDir(), "csi.sock"))
		if err == nil || !strings.Contains(strings.ToUpper(output), region) {
			t.Errorf("%s: got %v: %s", name, err, output)
		}
	}
}

func TestOnEKSOnlyThePodsRoleGivesCredentials(t *testing.T) {
	for _, name := range []string{"eks-irsa", "eks-pod-identity"} {
		plugin := container(t, overlay(t, name).controller(t), "ebs-plugin")
		equal(t, variable(t, plugin, "AWS_EC2_METADATA_DISABLED").Value, "true")
		if slices.ContainsFunc(plugin.Env, func(v corev1.EnvVar) bool { return strings.Contains(v.Name, "ACCESS_KEY") }) {
			t.Errorf("%s has %v", name, plugin.Env)
		}
	}
}

// kustomize runs an overlay's components before its patches.
func TestLabelerThatAnOverlayListsHasTheDriversRegionAndCredentials(t *testing.T) {
	for _, name := range []string{"eks-irsa", "eks-pod-identity", "self-managed"} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(kustomization(t, "base", nil), "zonal", "overlays", name)
			file := filepath.Join(dir, "kustomization.yaml")
			edited := testutil.ReadFile(t, file) + `  - target: {kind: Deployment}
    patch: '[{"op": "add", "path": "/spec/template/spec/containers/0/volumeMounts/-", "value": {"name": "socket-dir", "mountPath": "/more"}}]'
components: [../../components/metadata-labeler]
`
			testutil.NoError(t, os.WriteFile(file, []byte(edited), 0o600))
			pod := build(t, dir).controller(t)
			plugin, labeler := container(t, pod, "ebs-plugin"), container(t, pod, "metadata-labeler")
			equal(t, variable(t, labeler, "AWS_REGION").Value, "EDIT_ME_REGION")
			equal(t, labeler.Env, plugin.Env)
			equal(t, labeler.VolumeMounts, plugin.VolumeMounts)
		})
	}
}

func TestSelfManagedNeedsASecretAndShipsNone(t *testing.T) {
	o := overlay(t, "self-managed")
	equal(t, len(o.keys("Secret")), 0)
	for name, key := range map[string]string{"AWS_ACCESS_KEY_ID": "key_id", "AWS_SECRET_ACCESS_KEY": "access_key"} {
		equal(t, variable(t, container(t, o.controller(t), "ebs-plugin"), name).ValueFrom.SecretKeyRef, &corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: "aws-secret"}, Key: key, Optional: new(false),
		})
	}
}
