package deploy

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const operatorManifests = "../../deploy/operator"

// rights are the rules that are bound to the operator, by namespace. Those under "" hold everywhere.
type rights map[string][]rbacv1.PolicyRule

func operatorRights(t *testing.T) rights {
	t.Helper()
	o := build(t, operatorManifests)
	deployment := get[appsv1.Deployment](t, o, "Deployment/zonal-operator")
	account := rbacv1.Subject{Kind: "ServiceAccount", Name: deployment.Spec.Template.Spec.ServiceAccountName, Namespace: deployment.Namespace}
	held := rights{}
	for _, key := range o.keys("RoleBinding", "ClusterRoleBinding") {
		binding := get[rbacv1.RoleBinding](t, o, key)
		role := get[rbacv1.Role](t, o, binding.RoleRef.Kind+"/"+binding.RoleRef.Name)
		if slices.Contains(binding.Subjects, account) && role.Namespace == binding.Namespace {
			held[binding.Namespace] = append(held[binding.Namespace], role.Rules...)
		}
	}
	return held
}

func (r rights) allow(namespace, verb, group, resource, name string) bool {
	return slices.ContainsFunc(slices.Concat(r[""], r[namespace]), func(rule rbacv1.PolicyRule) bool {
		return slices.Contains(rule.Verbs, verb) && slices.Contains(rule.APIGroups, group) && slices.Contains(rule.Resources, resource) &&
			(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, name))
	})
}

func (r rights) mustCover(t *testing.T, namespace string, rule rbacv1.PolicyRule) {
	t.Helper()
	names := rule.ResourceNames
	if len(names) == 0 {
		names = []string{""}
	}
	for _, verb := range rule.Verbs {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				for _, name := range names {
					if !r.allow(namespace, verb, group, resource, name) {
						t.Errorf("the operator may not %s %s.%s %q in namespace %q", verb, resource, group, name, namespace)
					}
				}
			}
		}
	}
}

func TestOperatorHoldsEveryRuleThatItGrants(t *testing.T) {
	held, driver := operatorRights(t), operated(t, offers())
	for _, key := range driver.keys("Role", "ClusterRole") {
		role := get[rbacv1.Role](t, driver, key)
		for _, rule := range role.Rules {
			held.mustCover(t, role.Namespace, rule)
		}
	}
}

func TestOperatorMayKeepEveryObjectOfTheDriver(t *testing.T) {
	held := operatorRights(t)
	for _, fields := range kustomized(t, componentsOf(offers())) {
		object := unstructured.Unstructured{Object: fields}
		if object.GetKind() == "CustomResourceDefinition" { // It is installed with the operator.
			equal(t, build(t, operatorManifests)["CustomResourceDefinition/"+object.GetName()]["spec"], fields["spec"])
			continue
		}
		resource := strings.ToLower(object.GetKind())
		if strings.HasSuffix(resource, "s") {
			resource += "e"
		}
		rule := rbacv1.PolicyRule{APIGroups: []string{object.GroupVersionKind().Group}, Resources: []string{resource + "s"}}
		rule.Verbs = []string{"list", "watch", "create"}
		held.mustCover(t, object.GetNamespace(), rule)
		rule.Verbs, rule.ResourceNames = []string{"get", "update", "delete"}, []string{object.GetName()}
		held.mustCover(t, object.GetNamespace(), rule)
	}
}

func TestOperatorHasNoWiderPermissions(t *testing.T) {
	held := operatorRights(t)
	for _, rules := range held {
		for _, rule := range rules {
			for _, word := range slices.Concat(rule.Verbs, rule.APIGroups, rule.Resources) {
				if slices.Contains([]string{"*", "escalate", "bind", "impersonate"}, word) {
					t.Errorf("%q is in %v", word, rule)
				}
			}
		}
	}
	for _, denied := range []struct{ namespace, verb, group, resource, name string }{
		{"kube-system", "update", "", "secrets", "aws-secret"},
		{"kube-system", "patch", "", "secrets", "aws-secret"},
		{"kube-system", "get", "", "secrets", "another"},
		{"kube-system", "list", "", "secrets", ""},
		{"kube-system", "update", "apps", "daemonsets", "kube-proxy"},
		{"default", "create", "", "pods", ""},
		{"default", "patch", "", "pods", "any"},
		{"", "patch", "zonal-csi.github.io", "volumepolicies", "any"},
		{"", "update", rbacv1.GroupName, "clusterroles", "admin"},
	} {
		if held.allow(denied.namespace, denied.verb, denied.group, denied.resource, denied.name) {
			t.Errorf("the operator may %v", denied)
		}
	}
}
