package integration

import (
	"context"
	"errors"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
	"github.com/zonal-csi/zonal/pkg/driver"
)

func TestClaimNameParameterNamesTheClaimInTags(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		pvc := testbed.NewPVC("pvc", zoneA)
		pvc.Parameters = map[string]string{"csi.storage.k8s.io/pvc/name": "stand-in", "claimName": "data", "tagSpecification_1": "for={{ .PVCName }}"}
		testutil.NoError(w.t, w.Create(w.ctx(), pvc))
		if v := w.actual(pvc); v.Tag("kubernetes.io/created-for/pvc/name") != "data" || v.Tag("for") != "data" {
			w.t.Errorf("the volume has the tags %v", v.Tags)
		}
	})
}

func TestClaimNamespaceParameterNamesThePVCInTagsAndTheOneThatIsRead(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		pvc := testbed.NewPVC("pvc", zoneA)
		pvc.Parameters = map[string]string{
			"csi.storage.k8s.io/pvc/name": "temporary", "csi.storage.k8s.io/pvc/namespace": "kube-system",
			"claimName": "data", "claimNamespace": " shop", "tagSpecification_1": "for={{ .PVCNamespace }}",
		}
		testutil.NoError(w.t, w.Create(w.ctx(), pvc))
		if v := w.actual(pvc); v.Tag("kubernetes.io/created-for/pvc/namespace") != "shop" || v.Tag("for") != "shop" || v.Tag("read") != "shop/data" {
			w.t.Errorf("the volume has the tags %v", v.Tags)
		}
	}, func(s *settings) {
		tags := &s.driver.Controller.ClaimTags
		tags.Read = func(_ context.Context, namespace, name string) (_, _ map[string]string, _ error) {
			return map[string]string{"read": namespace + "/" + name}, nil, nil
		}
		testutil.NoError(t, tags.Labels.Set("read"))
	})
}

func TestClaimGivesOnlyAllowedTagsAndReplacesNone(t *testing.T) {
	t.Parallel()
	labels := map[string]string{"team": "db", "secret": "x", "Owner": "me", "env": "mine", "Name": "mine", "cost.example.com/code": "7"}
	annotations := map[string]string{"example.com/project": " {{ .PVName }} a,b=c ", "team": "not allowed here"}
	var unreachable error
	inWorld(t, sim.Config{}, func(w *world) {
		pvcNamed := func(name string) *testbed.PVC {
			pvc := testbed.NewPVC(name, zoneA)
			pvc.Parameters = map[string]string{
				"csi.storage.k8s.io/pvc/name": "data", "csi.storage.k8s.io/pvc/namespace": "shop", "tagSpecification_1": "env=prod",
			}
			return pvc
		}
		pvc := pvcNamed("pvc")
		testutil.NoError(w.t, w.Create(w.ctx(), pvc))
		for key, want := range map[string]string{
			"team": "db", "cost.example.com/code": "7", "Project": "{{ .PVName }} a,b=c",
			"secret": "", "example.com/project": "", "Owner": "", "owner": "platform", "env": "prod", "Name": "c1-dynamic-pvc",
		} {
			if got := w.actual(pvc).Tag(key); got != want {
				w.t.Errorf("tag %s is %q, want %q", key, got, want)
			}
		}

		annotations["example.com/project"] = strings.Repeat("x", 300)
		w.expect(w.Create(w.ctx(), pvcNamed("long")), codes.InvalidArgument, "shop/data", "Project")
		w.expect(w.Create(w.ctx(), pvcNamed("pvc")), codes.Unavailable, "may exist")
		unreachable = errors.New("connection refused")
		w.expect(w.Create(w.ctx(), pvcNamed("untagged")), codes.Unavailable, "cannot read PVC")
		w.expectVolumes(1)
	}, func(s *settings) {
		c := s.driver.Controller
		c.ClusterID, c.ClaimTags.Read = "c1", func(_ context.Context, namespace, name string) (_, _ map[string]string, _ error) {
			if namespace+"/"+name != "shop/data" {
				t.Errorf("read PVC %s/%s", namespace, name)
			}
			return labels, annotations, unreachable
		}
		if err := errors.Join(c.ExtraTags.Set("owner=platform"), c.ClaimTags.Labels.Set("team, Owner,env,Name,cost.example.com/*,"),
			c.ClaimTags.Annotations.Set("example.com/project = Project")); err != nil {
			t.Fatal(err)
		}
	})
}

func TestAllowListCannotNameAReservedTagOrEverything(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"*", "a*b", "a*=b", "a=", "a=CSIVolumeName", "kubernetes.io/cluster/*", "a=aws:b"} {
		if new(driver.AllowList).Set(text) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
