package e2e

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// auditManagerPermissions goes by the user agent, since the manager shares its service account with the sidecars.
func (c *cluster) auditManagerPermissions(ctx context.Context) error {
	holder := accountOf(c.driverNamespace, "ebs-csi-controller-sa")
	permissions, err := c.permissionsOf(ctx, holder)
	if err != nil {
		return err
	}
	// The sidecars' roles have aws-ebs-csi-driver's names.
	permissions = slices.DeleteFunc(permissions, func(r permission) bool { return !strings.HasPrefix(path.Base(r.role), "zonal-") })
	events, err := c.auditEvents(holder)
	if err != nil {
		return err
	}
	events = slices.DeleteFunc(events, func(e auditEvent) bool { return !strings.HasPrefix(e.UserAgent, "zonal-manager") })

	var borrowed []string
	for _, e := range events {
		if object := e.ObjectRef; object.Resource != "" && !slices.ContainsFunc(permissions, func(r permission) bool { return r.allows(e) }) {
			borrowed = append(borrowed, e.Verb+" "+path.Join(object.APIGroup, object.Resource, object.Subresource))
		}
	}
	if slices.Sort(borrowed); len(borrowed) > 0 {
		err = fmt.Errorf("the manager's own roles do not allow these requests of it:\n%s", strings.Join(slices.Compact(borrowed), "\n"))
	}
	return errors.Join(err, noUnusedPermissions(permissions, events))
}
