package volumes

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/volumepolicy"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// policyState is a PVC's VolumePolicy, and what the manager has recorded.
type policyState struct {
	Name        string               `json:"name"`
	Problem     volumepolicy.Problem `json:"problem,omitempty"`
	Message     string               `json:"message,omitempty"`
	FullAt      time.Time            `json:"fullAt,omitzero"`
	Recommended cloud.GiB            `json:"recommendedGiB,omitempty"`
}

func (p *policyState) String() string {
	switch {
	case p == nil:
		return ""
	case p.Problem != "":
		return fmt.Sprintf("%s (%s)", p.Name, p.Problem)
	case p.Recommended > 0:
		return fmt.Sprintf("%s (recommends %dGi)", p.Name, p.Recommended)
	}
	return p.Name
}

// addPolicies returns an error if the policies that StorageClasses name are missing from the rows.
func addPolicies(ctx context.Context, c *plugin.Cluster, rows []row) error {
	ofClass := map[string]volumepolicy.Choice{}
	classes, classErr := c.Kube.StorageV1().StorageClasses().List(ctx, metav1.ListOptions{})
	if classErr == nil {
		for _, class := range classes.Items {
			ofClass[class.Name] = volumepolicy.ChoiceOf(class.Annotations)
		}
	}
	policies := sync.OnceValues(func() (*unstructured.UnstructuredList, error) {
		return c.Dynamic.Resource(v1alpha1.GroupVersion().WithResource("volumepolicies")).List(ctx, metav1.ListOptions{})
	})
	for i, r := range rows {
		if r.bound == nil {
			continue
		}
		name := volumepolicy.Name(volumepolicy.ChoiceOf(r.bound.Annotations), ofClass[plugin.ClassName(r.bound)])
		if name == "" {
			continue
		}
		status := volumepolicy.StatusOf(r.bound.Annotations, r.PersistentVolume)
		// A user who may not list the policies is shown the name unchecked.
		if list, err := policies(); apierrors.IsNotFound(err) ||
			err == nil && !slices.ContainsFunc(list.Items, func(p unstructured.Unstructured) bool { return p.GetName() == name }) {
			status = volumepolicy.Status{Problem: volumepolicy.PolicyNotFound}
		}
		rows[i].Policy = &policyState{Name: name, Problem: status.Problem, Message: status.Message, FullAt: status.FullAt, Recommended: status.Recommended}
	}
	return classErr
}
