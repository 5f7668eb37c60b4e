// Package ownership reads from tags which cluster a volume or snapshot belongs to. CSI names are unique
// only within a cluster, and several clusters can share an account.
package ownership

import (
	"slices"
	"strings"

	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// The tags for a cluster id, as aws-ebs-csi-driver writes them. Its older versions write only some.
const (
	// ClusterTagPrefix is followed by the id, and has the value Owned.
	ClusterTagPrefix = "kubernetes.io/cluster/"
	Owned            = "owned"
	ClusterNameTag   = ec2tag.Prefix + "cluster-name"
	// LegacyTag is not reserved, so users set it too. It counts only where the others are absent.
	LegacyTag = "KubernetesCluster"
)

// Owner is what some tags say of their cluster. The zero value is that of tags that name none.
type Owner struct {
	// ids has several if an administrator has tagged a resource for another cluster too.
	ids    []string
	legacy string
}

// Of reads the tags of a resource, or of the request for one.
func Of(tags []cloud.Tag) (o Owner) {
	for _, tag := range tags {
		if id := clusterID(tag); id != "" && !slices.Contains(o.ids, id) {
			o.ids = append(o.ids, id)
		} else if tag.Key == LegacyTag {
			o.legacy = tag.Value
		}
	}
	return o
}

// NamesCluster reports whether a tag is one of the reserved ones that name an owner.
func NamesCluster(tag cloud.Tag) bool { return clusterID(tag) != "" }

func clusterID(tag cloud.Tag) string {
	if id, found := strings.CutPrefix(tag.Key, ClusterTagPrefix); found && tag.Value == Owned {
		return id
	}
	if tag.Key == ClusterNameTag {
		return tag.Value
	}
	return ""
}

// MayUse reports whether a request from cluster o may be answered with an existing resource. A resource with
// no owner qualifies: it may have been created before the cluster had an id.
func (o Owner) MayUse(resource Owner) bool {
	return o.owns(resource) || (len(resource.ids) == 0 && resource.legacy == "")
}

func (o Owner) owns(resource Owner) bool {
	if len(resource.ids) > 0 {
		return slices.ContainsFunc(o.ids, func(id string) bool { return slices.Contains(resource.ids, id) })
	}
	return resource.legacy != "" && (resource.legacy == o.legacy || slices.Contains(o.ids, resource.legacy))
}

// Includes reports whether the cluster with this id is an owner. A cluster with no id may have set LegacyTag to anything.
func (o Owner) Includes(id string) bool {
	if len(o.ids) > 0 {
		return slices.Contains(o.ids, id)
	}
	return id == "" || id == o.legacy
}

// Select filters resources of the same name to those that o may use. If o owns one of them, any with no owner
// belong to a cluster with no id, and are not duplicates.
func Select[R any](o Owner, resources []R, ownerOf func(R) Owner) []R {
	accepts := o.MayUse
	if slices.ContainsFunc(resources, func(r R) bool { return o.owns(ownerOf(r)) }) {
		accepts = o.owns
	}
	return slices.DeleteFunc(slices.Clone(resources), func(r R) bool { return !accepts(ownerOf(r)) })
}

// String returns the cluster's id, for messages.
func (o Owner) String() string {
	if len(o.ids) == 0 {
		return o.legacy
	}
	return strings.Join(o.ids, " and ")
}
