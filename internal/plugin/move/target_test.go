package move

import (
	"slices"
	"strings"
	"testing"

	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

func TestAKindIsSpelledAsForKubectl(t *testing.T) {
	for kind, spellings := range map[v1alpha1.MoveSourceKind][]string{
		v1alpha1.MoveStatefulSet: {"sts/pg", "statefulset/pg", "statefulsets/pg", "statefulset.apps/pg", "statefulsets.v1.apps/pg", "StatefulSet/pg", "sts pg"},
		v1alpha1.MoveDeployment:  {"deploy/pg", "deployment/pg", "deployments.apps/pg", "Deployment pg"},
		v1alpha1.MovePod:         {"po/pg", "pod/pg", "pods/pg"},
		v1alpha1.MovePVC:         {"pg", "pvc/pg", "PVC/pg", "persistentvolumeclaim/pg", "pvc pg"},
		volumeMoveKind:           {"volumemove/pg", "VolumeMove/pg", "volumemoves pg", "volumemove.zonal-csi.github.io/pg"},
	} {
		for _, typed := range spellings {
			if got, err := parseTarget(strings.Fields(typed)); err != nil || got.Kind != kind || got.Name != "pg" {
				t.Errorf("%s is %v (%v), want the %s pg", typed, got, err, kind)
			}
		}
	}
	for typed, want := range map[string]string{
		"statefulst/pg":                 `did you mean "statefulset"?`,
		"statefulset.apps.kruise.io/pg": `cannot move a "statefulset.apps.kruise.io"`,
		"shop/data":                     "give a namespace with -n",
		"sts/":                          "give one PVC or KIND/NAME",
		"sts/a sts/b":                   "give one PVC or KIND/NAME",
	} {
		if _, err := parseTarget(strings.Fields(typed)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", typed, err, want)
		}
	}
}

func TestOrdinalsAreNumbersAndRanges(t *testing.T) {
	for typed, want := range map[string][]int32{
		"0": {0}, "2, 0,2": {2, 0}, "0,2-4": {0, 2, 3, 4}, "2147483647": {2147483647},
		"": nil, "-1": nil, "3-1": nil, "pg-0": nil, "0,": nil, "0-1000": nil, "2147483648": nil,
	} {
		if got, err := appendOrdinals(nil, typed); !slices.Equal(got, want) || (err == nil) != (want != nil) {
			t.Errorf("%q is %v (%v), want %v", typed, got, err, want)
		}
	}
}
