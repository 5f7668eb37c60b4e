package deploy

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/zonal-csi/zonal/internal/testutil"
)

type statement struct {
	Sid, Effect, Resource string
	Action                []string
	Principal             map[string]string
	Condition             map[string]map[string]any
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	return paths
}

func policy(t *testing.T, name string) []statement {
	t.Helper()
	var document struct {
		Version   string
		Statement []statement
	}
	if err := yaml.UnmarshalStrict([]byte(testutil.ReadFile(t, "../../deploy/iam/"+name)), &document); err != nil {
		t.Fatal(err)
	}
	equal(t, document.Version, "2012-10-17")
	return document.Statement
}

func TestPolicyAllowsWhatTheDriverCallsAndNoMore(t *testing.T) {
	// EC2 checks this one on a CreateVolume that has tags.
	called := map[string]bool{"ec2:CreateTags": true}
	input := regexp.MustCompile(`\bec2\.(\w+)Input\b`)
	for _, path := range glob(t, "../../pkg/cloud/ebs/*.go") {
		if !strings.HasSuffix(path, "_test.go") {
			for _, match := range input.FindAllStringSubmatch(testutil.ReadFile(t, path), -1) {
				called["ec2:"+match[1]] = true
			}
		}
	}
	allowed := map[string]bool{}
	for _, s := range slices.Concat(policy(t, "policy.json"), policy(t, "group-snapshots-policy.json"), policy(t, "snapshot-copies-policy.json")) {
		for _, action := range s.Action {
			allowed[action] = s.Effect == "Allow"
		}
	}
	equal(t, allowed, called)
}

func TestPolicyChangesOnlyTheDriversResources(t *testing.T) {
	const tag = "ebs.csi.aws.com/cluster"
	if !strings.Contains(testutil.ReadFile(t, "../../docs/reference/parameters.md"), "| `"+tag+"` = `true` | Always |") {
		t.Error("not every volume is documented to have", tag)
	}
	creators := map[string][]any{"volume/*": {"CopyVolumes", "CreateVolume"}, "snapshot/*": {"CreateSnapshot"}}
	for _, s := range policy(t, "policy.json") {
		resource := strings.TrimPrefix(s.Resource, "arn:aws:ec2:*:*:")
		for _, action := range s.Action {
			action = strings.TrimPrefix(action, "ec2:")
			want := map[string]any{"aws:ResourceTag/" + tag: "true"}
			switch {
			case strings.HasPrefix(action, "Describe"), resource == "instance/*":
				want = nil
			case slices.Contains(creators[resource], any(action)):
				want = map[string]any{"aws:RequestTag/" + tag: "true"}
			case action == "CreateTags" && len(s.Action) == 1:
				want = map[string]any{"ec2:CreateAction": creators[resource]}
			case strings.HasSuffix(action, "Tags"):
				// A DeleteTags that names no key removes them all.
				equal(t, s.Condition["Null"], map[string]any{"aws:TagKeys": "false"})
				if kept, _ := s.Condition["ForAllValues:StringNotEquals"]["aws:TagKeys"].([]any); !slices.Contains(kept, any(tag)) {
					t.Errorf("%s may change %s", action, tag)
				}
			}
			equal(t, s.Condition["StringEquals"], want)
		}
	}
}

func TestTrustPoliciesNameTheControllersAccount(t *testing.T) {
	account := kustomized(t, nil).controller(t).ServiceAccountName
	for name, want := range map[string]string{"trust-irsa.json": "system:serviceaccount:kube-system:" + account, "trust-pod-identity.json": account} {
		if got := policy(t, name)[0].Condition["StringEquals"]; !slices.Contains(slices.Collect(maps.Values(got)), any(want)) {
			t.Errorf("%s has %v", name, got)
		}
	}
}

func TestBackendRoleTrustsWhatTheControllerMayDoGivenAnExternalID(t *testing.T) {
	var trusted []string
	for _, s := range policy(t, "trust-backend.json") {
		trusted = append(trusted, s.Action...)
		equal(t, s.Condition["StringEquals"]["sts:ExternalId"] != nil, slices.Contains(s.Action, "sts:AssumeRole"))
	}
	equal(t, trusted, policy(t, "assume-role-policy.json")[0].Action)
}
