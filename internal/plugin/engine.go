package plugin

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/move"
)

// Engine returns what plans and runs moves from this machine.
func (c *Cluster) Engine(ctx context.Context) (*move.Engine, error) {
	engine := &move.Engine{Kube: c.Kube, Dynamic: c.Dynamic, Inventory: c.Inventory, Driver: c.DriverName, DriverNamespace: metav1.NamespaceSystem}
	pods, err := c.controllers(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot find the controller: %w", err)
	}
	if len(pods) > 0 {
		engine.DriverNamespace = pods[0].Namespace
	}
	return engine, nil
}
