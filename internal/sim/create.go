package sim

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

const account = "111122223333"

var volumeIDPattern = regexp.MustCompile(`^vol-([0-9a-f]{8}|[0-9a-f]{17})$`)

func (c *Cloud) createVolume(r *request) (reply, *refusal) {
	v, refused := c.requestedVolume(r)
	if refused = cmp.Or(refused, r.dryRun()); refused != nil {
		return nil, refused
	}
	// EC2 looks at the quota before the token, so a replay can be refused although its volume exists.
	if quota := c.config.VolumeQuota; quota > 0 && c.countVolumes(r.region) >= quota {
		return nil, refuse("VolumeLimitExceeded", "You have exceeded your maximum of %d volumes in this region.", quota)
	}
	if earlier := c.volumes[c.tokens[c.tokenKey(v.Zone, v.Token)]]; earlier != nil && v.Token != "" {
		if earlier.Request != v.Request || earlier.State == stateDeleting || earlier.State == stateDeleted {
			return nil, refuse("IdempotentParameterMismatch",
				"Parameters on this idempotent request are inconsistent with parameters used in previous request(s).")
		}
		return c.volumeXML(earlier), nil
	}

	var id [9]byte
	_, _ = rand.Read(id[:]) // It never fails.
	v.ID = "vol-0" + hex.EncodeToString(id[:])[:16]
	v.State, v.Created = stateCreating, time.Now()
	v.Next = c.step(r, c.config.Timing.Create, v)
	c.volumes[v.ID] = v
	c.tokens[c.tokenKey(v.Zone, v.Token)] = v.ID
	body := c.volumeXML(v)
	c.change(v)
	return body, nil
}

func (c *Cloud) requestedVolume(r *request) (*Volume, *refusal) {
	zone, zoneRefused := c.requestedZone(r)
	shape, shapeRefused := r.shape()
	tags, tagsRefused := requestedTags(r)
	v := &Volume{
		Zone: zone.Name, Tags: tags, Token: r.form.Get("ClientToken"), Request: digestOf(r),
		Encrypted: r.flag("Encrypted") || c.config.EncryptByDefault,
	}
	key := r.form.Get("KmsKeyId")
	switch refused := cmp.Or(zoneRefused, shapeRefused, tagsRefused); {
	case refused != nil:
		return nil, refused
	case r.form.Get("SnapshotId") != "":
		return nil, refuse("InvalidSnapshot.NotFound", "The snapshot '%s' does not exist.", r.form.Get("SnapshotId"))
	case shape.SizeGiB == 0:
		return nil, r.require("Size")
	case len(v.Token) > 64:
		return nil, refuse("InvalidParameterValue", "The client token is longer than 64 characters.")
	case key != "" && !r.flag("Encrypted"):
		return nil, refuse("InvalidParameterDependency", "The parameter KmsKeyId requires the parameter Encrypted to be set.")
	case r.flag("MultiAttachEnabled"):
		return nil, refuse("UnsupportedOperation", "The simulator has no Multi-Attach.")
	}
	if v.Encrypted {
		v.KMSKeyID = keyARN(r.region, cmp.Or(key, "alias/aws/ebs"))
	}
	shape.Type = cmp.Or(shape.Type, "gp2")
	var refused *refusal
	v.Shape, refused = shape.completed()
	return v, refused
}

func (c *Cloud) requestedZone(r *request) (Zone, *refusal) {
	name, id := r.form.Get("AvailabilityZone"), r.form.Get("AvailabilityZoneId")
	if (name == "") == (id == "") {
		return Zone{}, refuse("InvalidParameterCombination", "Specify exactly one of AvailabilityZone and AvailabilityZoneId.")
	}
	for _, zone := range c.zonesIn(r.region) {
		if zone.Name == name || zone.ID == id {
			return zone, nil
		}
	}
	return Zone{}, refuse("InvalidZone.NotFound", "The zone '%s' does not exist.", name+id)
}

func requestedTags(r *request) ([]Tag, *refusal) {
	var tags []Tag
	for i := 1; ; i++ {
		prefix := fmt.Sprintf("TagSpecification.1.Tag.%d.", i)
		if !r.form.Has(prefix + "Key") {
			return tags, nil
		}
		tag := Tag{Key: r.form.Get(prefix + "Key"), Value: r.form.Get(prefix + "Value")}
		switch {
		case r.form.Get("TagSpecification.1.ResourceType") != "volume":
			return nil, refuse("InvalidParameterValue", "Only the resource type 'volume' can be tagged in this operation.")
		case i > 50:
			return nil, refuse("TagLimitExceeded", "A resource takes at most 50 tags.")
		case tag.Key == "" || utf8.RuneCountInString(tag.Key) > 128 || utf8.RuneCountInString(tag.Value) > 256:
			return nil, refuse("InvalidParameterValue", "A tag's key takes 1 to 128 characters and its value up to 256.")
		case strings.HasPrefix(strings.ToLower(tag.Key), "aws:"):
			return nil, refuse("InvalidParameterValue", "Tag keys starting with 'aws:' are reserved for internal use.")
		case slices.ContainsFunc(tags, func(other Tag) bool { return other.Key == tag.Key }):
			return nil, refuse("InvalidParameterValue", "Duplicate tag key '%s' specified.", tag.Key)
		}
		tags = append(tags, tag)
	}
}

// digestOf sums up a request's parameters, with its tags in any order.
func digestOf(r *request) string {
	form := maps.Clone(r.form)
	maps.DeleteFunc(form, func(key string, _ []string) bool { return strings.HasPrefix(key, "TagSpecification.") })
	tags, _ := requestedTags(r)
	for _, tag := range tags {
		form.Set("tag:"+tag.Key, tag.Value)
	}
	sum := sha256.Sum256([]byte(form.Encode()))
	return hex.EncodeToString(sum[:])
}

// keyARN resolves a key as EC2 does: a volume shows the key's ARN, never the alias that named it.
func keyARN(region, key string) string {
	if _, alias, isAlias := strings.Cut(key, "alias/"); isAlias {
		sum := sha256.Sum256([]byte(alias))
		key = fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
	}
	if strings.HasPrefix(key, "arn:") {
		return key
	}
	return fmt.Sprintf("arn:aws:kms:%s:%s:key/%s", region, account, key)
}

func (c *Cloud) tokenKey(zone, token string) string {
	if c.config.ZonalTokens {
		return zone + "/" + token
	}
	return c.regionOf(zone) + "/" + token
}

func (c *Cloud) countVolumes(region string) int {
	count := 0
	for _, v := range c.volumes {
		if v.State != stateDeleted && c.regionOf(v.Zone) == region {
			count++
		}
	}
	return count
}
