package deploy

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

type statement struct {
	Sid, Effect, Resource string
	Action                []string
	Principal             map[string]string
	Condition             map[string]map[string]string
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
	if err := yaml.UnmarshalStrict([]byte(read(t, "../../deploy/iam/"+name)), &document); err != nil {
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
			for _, match := range input.FindAllStringSubmatch(read(t, path), -1) {
				called["ec2:"+match[1]] = true
			}
		}
	}
	allowed := map[string]bool{}
	for _, s := range policy(t, "policy.json") {
		for _, action := range s.Action {
			allowed[action] = s.Effect == "Allow"
		}
	}
	equal(t, allowed, called)
}

func TestPolicyChangesOnlyTheDriversVolumes(t *testing.T) {
	const tag = "ebs.csi.aws.com/cluster"
	if !strings.Contains(read(t, "../../docs/parameters.md"), "| `"+tag+"` = `true` | Always |") {
		t.Error("not every volume is documented to have", tag)
	}
	for _, s := range policy(t, "policy.json") {
		for _, action := range s.Action {
			want := map[string]string{"aws:ResourceTag/" + tag: "true"}
			switch {
			case strings.HasPrefix(action, "ec2:Describe"), strings.HasSuffix(s.Resource, ":instance/*"):
				want = nil
			case action == "ec2:CreateVolume":
				want = map[string]string{"aws:RequestTag/" + tag: "true"}
			case action == "ec2:CreateTags":
				want = map[string]string{"ec2:CreateAction": "CreateVolume"}
			}
			equal(t, s.Condition["StringEquals"], want)
		}
	}
}

func TestTrustPoliciesNameTheControllersAccount(t *testing.T) {
	account := kustomized(t, nil).controller(t).ServiceAccountName
	for name, want := range map[string]string{"trust-irsa.json": "system:serviceaccount:kube-system:" + account, "trust-pod-identity.json": account} {
		if got := policy(t, name)[0].Condition["StringEquals"]; !slices.Contains(slices.Collect(maps.Values(got)), want) {
			t.Errorf("%s has %v", name, got)
		}
	}
}
