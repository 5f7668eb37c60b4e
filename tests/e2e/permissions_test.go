package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// An account is a service account's user name.
type account string

const (
	accountPrefix           = "system:serviceaccount:"
	operatorAccount account = accountPrefix + operatorName + ":" + operatorName
)

func accountOf(namespace, name string) account {
	return account(accountPrefix + namespace + ":" + name)
}

func (c *cluster) driverAccounts() []account {
	return []account{accountOf(c.driverNamespace, "ebs-csi-controller-sa"), accountOf(c.driverNamespace, "ebs-csi-node-sa")}
}

// A permission is one verb on one resource, which a rule of a role grants to an account.
type permission struct {
	holder account
	// role is the role's name, after its namespace if it has one.
	role                             string
	namespace, verb, group, resource string
	names                            []string
}

func (r permission) String() string { return fmt.Sprintf("%s: %s %s", r.role, r.verb, r.resource) }

func permissionsIn(rules []rbacv1.PolicyRule, holder account, namespace, role string) (permissions []permission) {
	for _, rule := range rules {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					permissions = append(permissions, permission{holder, path.Join(namespace, role), namespace, verb, group, resource, rule.ResourceNames})
				}
			}
		}
	}
	return permissions
}

// permissionsOf reads what is bound to the accounts by name.
func (c *cluster) permissionsOf(ctx context.Context, accounts ...account) (permissions []permission, err error) {
	rbac := c.kube.RbacV1()
	bindings, err := rbac.RoleBindings("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	everywhere, err := rbac.ClusterRoleBindings().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, binding := range everywhere.Items {
		bindings.Items = append(bindings.Items, rbacv1.RoleBinding(binding))
	}
	for _, binding := range bindings.Items {
		for _, subject := range binding.Subjects {
			if holder := accountOf(subject.Namespace, subject.Name); slices.Contains(accounts, holder) {
				rules, err := c.rulesOf(ctx, binding)
				if err != nil {
					return nil, err
				}
				permissions = append(permissions, permissionsIn(rules, holder, binding.Namespace, binding.RoleRef.Name)...)
			}
		}
	}
	return permissions, nil
}

func (c *cluster) rulesOf(ctx context.Context, binding rbacv1.RoleBinding) ([]rbacv1.PolicyRule, error) {
	if binding.RoleRef.Kind == "Role" {
		role, err := c.kube.RbacV1().Roles(binding.Namespace).Get(ctx, binding.RoleRef.Name, metav1.GetOptions{})
		return role.Rules, err
	}
	role, err := c.kube.RbacV1().ClusterRoles().Get(ctx, binding.RoleRef.Name, metav1.GetOptions{})
	return role.Rules, err
}

// usedBy takes a list or a watch as a use of all three ways to read. Which of the two an informer sends
// depends on the API server, and either shows all that a get would.
func (r permission) usedBy(e auditEvent) bool {
	if (e.Verb == "list" || e.Verb == "watch") && slices.Contains([]string{"get", "list", "watch"}, r.verb) {
		e.Verb = r.verb
	}
	return e.ResponseStatus.Code != http.StatusForbidden && r.allows(e)
}

func (r permission) allows(e auditEvent) bool {
	object := e.ObjectRef
	return e.User.Username == r.holder && e.Verb == r.verb &&
		object.APIGroup == r.group && path.Join(object.Resource, object.Subresource) == r.resource &&
		(r.namespace == "" || r.namespace == object.Namespace) && (len(r.names) == 0 || slices.Contains(r.names, object.Name))
}

// neededToGrant counts as a use, because Kubernetes lets nobody grant a permission that they lack.
func (r permission) neededToGrant(granted permission) bool {
	return r.verb == granted.verb && r.group == granted.group && r.resource == granted.resource &&
		(r.namespace == "" || r.namespace == granted.namespace)
}

// unusedPermissions names the permissions that no request used and no exception excuses.
func unusedPermissions(permissions []permission, events []auditEvent, exceptions []exception) (unused []string) {
	for _, r := range permissions {
		if !slices.ContainsFunc(events, r.usedBy) && !slices.ContainsFunc(exceptions, r.excusedBy) {
			unused = append(unused, r.String())
		}
	}
	slices.Sort(unused)
	return slices.Compact(unused)
}

func (c *cluster) auditPermissions(permissions []permission, accounts ...account) error {
	events, err := c.auditEvents(accounts...)
	if err != nil {
		return err
	}
	return noUnusedPermissions(permissions, events)
}

func noUnusedPermissions(permissions []permission, events []auditEvent) error {
	if len(permissions) == 0 {
		return errors.New("no role is bound to the service account, so there are no permissions to check")
	}
	if unused := unusedPermissions(permissions, events, exceptions()); len(unused) > 0 {
		return fmt.Errorf("no request used these permissions; remove each, test it, or give the reason in exceptions_test.go:\n%s", strings.Join(unused, "\n"))
	}
	return nil
}

func (c *cluster) auditDriverPermissions(ctx context.Context) error {
	permissions, err := c.permissionsOf(ctx, c.driverAccounts()...)
	if err != nil {
		return err
	}
	return c.auditPermissions(slices.Concat(permissions, c.temporaryPermissions), c.driverAccounts()...)
}

// auditOperatorPermissions leaves what the operator grants to the audit of the driver's permissions.
func (c *cluster) auditOperatorPermissions(ctx context.Context) error {
	granted, err := c.permissionsOf(ctx, c.driverAccounts()...)
	if err != nil {
		return err
	}
	granted = append(granted, c.temporaryPermissions...)
	permissions, err := c.permissionsOf(ctx, operatorAccount)
	if err != nil {
		return err
	}
	return c.auditPermissions(slices.DeleteFunc(permissions, func(r permission) bool { return slices.ContainsFunc(granted, r.neededToGrant) }), operatorAccount)
}
