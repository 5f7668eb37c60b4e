package sim

import (
	"cmp"
	"time"
)

// BucketMode says how requests are metered. AWS has documented both ways.
type BucketMode string

// The bucket modes. The zero value means Unlimited.
const (
	Unlimited BucketMode = "off"
	PerAction BucketMode = "action"
	Pooled    BucketMode = "pooled"
)

type bucket struct {
	tokens float64
	filled time.Time
}

func quotaOf(r *request) (category string, size, refill float64) {
	switch {
	case r.isRead() && r.action != "DescribeAvailabilityZones" && r.action != "DescribeInstanceTypes" && !r.narrowed():
		return "unfiltered", 50, 10
	case r.isRead():
		return "read", 100, 20
	case r.action == "CreateVolume" || r.action == "DeleteVolume" || r.action == "CreateSnapshot" || r.action == "DeleteSnapshot":
		return "resource", 100, 5
	case r.action == "CreateTags" || r.action == "DeleteTags":
		return "tags", 100, 10
	}
	return "mutation", 50, 5
}

// admit takes a token for r, if there is one.
func (c *Cloud) admit(r *request) bool {
	if c.config.Buckets == "" || c.config.Buckets == Unlimited {
		return true
	}
	category, size, refill := quotaOf(r)
	scale := cmp.Or(c.config.QuotaScale, 1)
	key := r.region + "/" + category
	if c.config.Buckets == PerAction {
		key += "/" + r.action
	}
	now := time.Now()
	b := c.buckets[key]
	if b == nil {
		b = &bucket{tokens: size * scale, filled: now}
		c.buckets[key] = b
	}
	b.tokens = min(size*scale, b.tokens+now.Sub(b.filled).Seconds()*refill*scale)
	b.filled = now
	if b.tokens < 1 {
		return false
	}
	b.tokens--
	return true
}
