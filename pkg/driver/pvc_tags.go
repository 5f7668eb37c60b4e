package driver

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// ClaimTags copies some of a PVC's labels and annotations to its new volume as tags.
type ClaimTags struct {
	Labels, Annotations AllowList
	// Read returns a PVC's labels and annotations, or none if it is gone. It is required if either list is set.
	Read func(ctx context.Context, namespace, name string) (labels, annotations map[string]string, err error)
}

// Enabled reports whether any label or annotation is to be copied.
func (c ClaimTags) Enabled() bool { return len(c.Labels.entries)+len(c.Annotations.entries) > 0 }

// AllowList says which keys become tags. It is a flag's value.
type AllowList struct{ entries []allowListEntry }

// allowListEntry is a key, or a prefix that ends in *. tag is the tag's key, if that differs.
type allowListEntry struct{ key, tag string }

// Set adds entries that are written KEY, KEY=TAG or PREFIX*, with commas between.
func (l *AllowList) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		key, tag, renamed := strings.Cut(item, "=")
		entry := allowListEntry{strings.TrimSpace(key), strings.TrimSpace(tag)}
		prefix, isPrefix := strings.CutSuffix(entry.key, "*")
		switch {
		case strings.TrimSpace(item) == "":
			continue
		case prefix == "" || strings.Contains(prefix, "*") || (isPrefix && renamed):
			return fmt.Errorf("%.128q is not KEY, KEY=TAG or PREFIX*", item)
		case !renamed:
			tag = prefix
		}
		if err := checkUserKey(strings.TrimSpace(tag)); err != nil {
			return err
		}
		l.entries = append(l.entries, entry)
	}
	return nil
}

// String returns the entries as Set takes them.
func (l *AllowList) String() string {
	var items []string
	for _, entry := range l.entries {
		items = append(items, strings.TrimSuffix(entry.key+"="+entry.tag, "="))
	}
	return strings.Join(items, ",")
}

// Type names the value in a flag's help.
func (l *AllowList) Type() string { return "KEY,…" }

func (l *AllowList) pick(from map[string]string) (tags []cloud.Tag) {
	at := map[string]int{} // A PVC's owner can give it tens of thousands of keys.
	for _, key := range slices.Sorted(maps.Keys(from)) {
		for _, entry := range l.entries {
			prefix, isPrefix := strings.CutSuffix(entry.key, "*")
			if tag := (cloud.Tag{Key: key, Value: strings.TrimSpace(from[key])}); key == entry.key || (isPrefix && strings.HasPrefix(key, prefix)) {
				if entry.tag != "" {
					tag.Key = entry.tag
				}
				if i, twice := at[tag.Key]; twice {
					tags[i] = tag
				} else {
					at[tag.Key], tags = len(tags), append(tags, tag)
				}
			}
		}
	}
	return tags
}

// withPVCTags adds a PVC's tags, which never override another tag. Their values are literal, never templates.
func (c *controller) withPVCTags(ctx context.Context, tags tagSet, pvc pvcNames) ([]cloud.Tag, error) {
	if !c.ClaimTags.Enabled() || pvc.PVCName == "" || pvc.PVCNamespace == "" {
		return tags, nil
	}
	labels, annotations, err := c.ClaimTags.Read(ctx, pvc.PVCNamespace, pvc.PVCName)
	if err != nil {
		return nil, cause.Errorf(cloud.ErrUnavailable, "cannot read PVC %s/%s for its tags: %v", pvc.PVCNamespace, pvc.PVCName, err)
	}
	// IAM compares keys without regard to case, so a key that differs only in case also counts as taken.
	taken := map[string]bool{}
	for _, tag := range tags {
		taken[ec2tag.Fold(tag.Key)] = true
	}
	for _, tag := range slices.Concat(c.ClaimTags.Annotations.pick(annotations), c.ClaimTags.Labels.pick(labels)) {
		if taken[ec2tag.Fold(tag.Key)] {
			continue
		}
		switch err := checkUserTag(tag); {
		case err == nil:
			tags, taken[ec2tag.Fold(tag.Key)] = append(tags, tag), true
		case c.SkipInvalidTags:
			klog.InfoS("Skipping an invalid tag", "reason", err.Error())
		default:
			return nil, invalid("PVC %s/%s: %v", pvc.PVCNamespace, pvc.PVCName, err)
		}
	}
	return tags, tags.checkNew()
}
