package autoexpand

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/zonal-csi/zonal/internal/volumepolicy"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// limit is a size beyond which a PVC cannot be expanded.
type limit struct {
	size    cloud.GiB
	problem volumepolicy.Problem
	message string
}

func (l limit) lower(other limit) limit {
	if other.size < l.size {
		return other
	}
	return l
}

func typeLimit(t cloud.VolumeType) limit {
	size := t.Limits().MaxSize
	return limit{size, volumepolicy.VolumeTypeLimitReached, fmt.Sprintf("a %s volume has at most %dGi", t, size)}
}

// quota is what a ResourceQuota or a LimitRange says of storage.
type quota struct {
	namespace, name string
	// unused is a ResourceQuota's, by StorageClass. The key "" is for all classes.
	unused map[string]resource.Quantity
	scopes []corev1.ScopedResourceSelectorRequirement
	// largest is a LimitRange's.
	largest *resource.Quantity
}

func quotaOf(q *corev1.ResourceQuota) quota {
	trimmed := quota{namespace: q.Namespace, name: "ResourceQuota " + q.Name}
	for name, hard := range q.Status.Hard {
		class, isOfClass := strings.CutSuffix(string(name), ".storageclass.storage.k8s.io/"+string(corev1.ResourceRequestsStorage))
		if name == corev1.ResourceRequestsStorage {
			class = ""
		} else if !isOfClass {
			continue
		}
		if trimmed.unused == nil {
			trimmed.unused = map[string]resource.Quantity{}
		}
		hard.Sub(q.Status.Used[name])
		trimmed.unused[class] = hard
	}
	for _, scope := range q.Spec.Scopes {
		trimmed.scopes = append(trimmed.scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if q.Spec.ScopeSelector != nil {
		trimmed.scopes = append(trimmed.scopes, q.Spec.ScopeSelector.MatchExpressions...)
	}
	return trimmed
}

func limitRangeOf(r *corev1.LimitRange) quota {
	trimmed := quota{namespace: r.Namespace, name: "LimitRange " + r.Name}
	for _, item := range r.Spec.Limits {
		largest, isSet := item.Max[corev1.ResourceStorage]
		if item.Type == corev1.LimitTypePersistentVolumeClaim && isSet && (trimmed.largest == nil || largest.Cmp(*trimmed.largest) < 0) {
			trimmed.largest = &largest
		}
	}
	return trimmed
}

// covers evaluates the scopes. Only that of a VolumeAttributesClass can select a PVC.
func (q *quota) covers(p *pvc) bool {
	return !slices.ContainsFunc(q.scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool {
		matches := p.attributesClass != ""
		if len(scope.Values) > 0 {
			matches = slices.Contains(scope.Values, p.attributesClass)
		}
		negated := scope.Operator == corev1.ScopeSelectorOpNotIn || scope.Operator == corev1.ScopeSelectorOpDoesNotExist
		return scope.ScopeName != corev1.ResourceQuotaScopeVolumeAttributesClass || matches == negated
	})
}

// charge takes a raised request from the quotas for the rest of the pass. Replicas fill together, and the API server
// would refuse the second a size that only the first could have.
func (c *cluster) charge(p *pvc, size cloud.GiB) {
	var charged []*quota
	for _, cached := range c.quotas[p.namespace] {
		q := *cached
		q.unused = maps.Clone(q.unused)
		for name, unused := range q.unused {
			if (name == "" || name == p.class) && q.covers(p) {
				unused = unused.DeepCopy()
				unused.Sub(*resource.NewQuantity(size.Bytes()-p.requestBytes, resource.BinarySI))
				q.unused[name] = unused
			}
		}
		charged = append(charged, &q)
	}
	c.quotas[p.namespace] = charged
}

// limitOf returns the lowest limit that the policy, the StorageClass and the namespace set.
func (c *cluster) limitOf(p *pvc, policy *policy) limit {
	class := c.classes[p.class]
	switch {
	case class == nil:
		return limit{problem: volumepolicy.ExpansionNotAllowed, message: "Kubernetes expands only a PVC whose StorageClass exists and has allowVolumeExpansion"}
	case !class.allowsExpansion:
		return limit{problem: volumepolicy.ExpansionNotAllowed, message: "StorageClass " + class.name + " does not have allowVolumeExpansion"}
	}
	lowest := policy.maxSize
	for _, q := range c.quotas[p.namespace] {
		allow := func(size resource.Quantity) {
			if size := volumepolicy.RoundDown(size); size < lowest.size {
				lowest = limit{size, volumepolicy.QuotaReached, fmt.Sprintf("%s allows it at most %dGi", q.name, size)}
			}
		}
		if q.largest != nil {
			allow(*q.largest)
		}
		for name, unused := range q.unused {
			if (name == "" || name == p.class) && q.covers(p) {
				size := resource.NewQuantity(p.requestBytes, resource.BinarySI)
				size.Add(unused)
				allow(*size)
			}
		}
	}
	return lowest
}
