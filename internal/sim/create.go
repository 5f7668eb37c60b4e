package sim

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"strings"
)

var volumeIDPattern = regexp.MustCompile(`^vol-([0-9a-f]{8}|[0-9a-f]{17})$`)

func (c *Cloud) createVolume(r *request) (reply, *apiError) {
	return c.makeVolume(r, c.requestedVolume)
}

// makeVolume is the part that CreateVolume and CopyVolumes share: the quota, the token and the bytes.
func (c *Cloud) makeVolume(r *request, requested func(*request) (*Volume, *apiError)) (volumeXML, *apiError) {
	v, apiErr := requested(r)
	if earlier := c.madeBy(r); earlier != nil {
		v, apiErr = earlier, nil // An idempotent retry succeeds even if the source has since been deleted.
	}
	if apiErr = cmp.Or(apiErr, r.dryRun()); apiErr != nil {
		return volumeXML{}, apiErr
	}
	// EC2 looks at the quota before the token, so a retry can fail although its volume exists.
	if quota := c.config.VolumeQuota; quota > 0 && c.countVolumes(r.region) >= quota {
		return volumeXML{}, apiErrorf("VolumeLimitExceeded", "You have exceeded your maximum of %d volumes in this region.", quota)
	}
	if earlier := c.volumes[c.tokens[c.tokenKey(v.Account, v.Zone, v.Token)]]; earlier != nil && v.Token != "" {
		if earlier.Request != v.Request || earlier.State == stateDeleting || earlier.State == stateDeleted {
			return volumeXML{}, apiErrorf("IdempotentParameterMismatch",
				"Parameters on this idempotent request are inconsistent with parameters used in previous request(s).")
		}
		return c.replay(r, earlier), nil
	}
	if apiErr := c.sourceReady(v); apiErr != nil {
		return volumeXML{}, apiErr
	}

	v.ID, v.State, v.Created = newID("vol"), stateCreating, c.now()
	if source := cmp.Or(v.SnapshotID, v.SourceVolumeID); source != "" {
		if err := c.disks.duplicate(source, v.ID); err != nil {
			return volumeXML{}, apiErrorf("InternalError", "The bytes of %s could not be copied: %v", source, err)
		}
	}
	if s := c.snapshots[v.SnapshotID]; s != nil && s.KMSKeyID == v.KMSKeyID {
		v.Lineage = s.lineage()
	}
	v.Next = c.step(r, c.config.Timing.Create, v.name())
	c.volumes[v.ID] = v
	c.tokens[c.tokenKey(v.Account, v.Zone, v.Token)] = v.ID
	body := c.volumeXML(v)
	c.change(v)
	return body, nil
}

// madeBy returns the volume that the same token and parameters made before, if any.
func (c *Cloud) madeBy(r *request) *Volume {
	token := r.form.Get("ClientToken")
	for _, zone := range c.zonesIn(r.region) {
		if v := c.volumes[c.tokens[c.tokenKey(r.region.account, zone.Name, token)]]; v != nil && token != "" && v.Request == c.digestOf(r) {
			return v
		}
	}
	return nil
}

func newID(prefix string) string {
	var id [8]byte
	_, _ = rand.Read(id[:]) // It never fails.
	return prefix + "-0" + hex.EncodeToString(id[:])
}

func (c *Cloud) requestedVolume(r *request) (*Volume, *apiError) {
	zone, apiErr := c.requestedZone(r)
	if apiErr != nil {
		return nil, apiErr
	}
	v := &Volume{Account: recorded(r.region.account), Zone: zone.Name, Outpost: r.form.Get("OutpostArn")}
	if err := c.checkOutpost(v.Outpost, v.Zone); err != nil {
		return nil, apiErrorf("InvalidParameterValue", "Invalid OutpostArn: %v", err)
	}
	from, apiErr := c.restoredFrom(r, v, zone)
	if apiErr != nil {
		return nil, apiErr
	}
	return v, c.applyRequest(r, v, from)
}

// applyRequest gives a new volume its type, size, performance, key, tags and token.
func (c *Cloud) applyRequest(r *request, v *Volume, from origin) *apiError {
	shape, shapeErr := r.shape()
	tags, tagsErr := r.creationTags("volume")
	shape.Type, shape.SizeGiB = cmp.Or(shape.Type, "gp2"), cmp.Or(shape.SizeGiB, from.sizeGiB)
	v.Tags, v.Token, v.Request, v.MultiAttach = tags, r.form.Get("ClientToken"), c.digestOf(r), r.flag("MultiAttachEnabled")
	key := r.form.Get("KmsKeyId")
	switch apiErr := cmp.Or(shapeErr, tagsErr); {
	case apiErr != nil:
		return apiErr
	case shape.SizeGiB == 0:
		return r.require("Size")
	case shape.SizeGiB < from.sizeGiB:
		return apiErrorf("InvalidParameterValue", "Volume of %dGiB is smaller than its source '%s', expect size >= %dGiB",
			shape.SizeGiB, cmp.Or(v.SnapshotID, v.SourceVolumeID), from.sizeGiB)
	case len(v.Token) > 64:
		return apiErrorf("InvalidParameterValue", "The client token is longer than 64 characters.")
	case key != "" && !r.flag("Encrypted") && (v.SourceVolumeID == "" || from.kmsKeyID == ""):
		return keyWithoutEncryption()
	case v.MultiAttach && shape.Type != "io1" && shape.Type != "io2":
		return apiErrorf("InvalidParameterCombination", "The parameter MultiAttachEnabled is not supported for %s volumes.", shape.Type)
	}
	// What comes from an encrypted source is encrypted, whatever the request says.
	if v.Encrypted = r.flag("Encrypted") || c.config.EncryptByDefault || from.kmsKeyID != ""; v.Encrypted {
		v.KMSKeyID = keyARN(r.region, cmp.Or(key, from.kmsKeyID, managedKey))
	}
	var apiErr *apiError
	v.Shape, apiErr = c.completeShape(v, shape)
	return apiErr
}

func keyWithoutEncryption() *apiError {
	return apiErrorf("InvalidParameterDependency", "The parameter KmsKeyId requires the parameter Encrypted to be set.")
}

func (c *Cloud) requestedZone(r *request) (Zone, *apiError) {
	name, id := r.form.Get("AvailabilityZone"), r.form.Get("AvailabilityZoneId")
	if (name == "") == (id == "") {
		return Zone{}, apiErrorf("InvalidParameterCombination", "Specify exactly one of AvailabilityZone and AvailabilityZoneId.")
	}
	for _, zone := range c.zonesIn(r.region) {
		if zone.Name == name || zone.ID == id {
			return zone, nil
		}
	}
	return Zone{}, apiErrorf("InvalidZone.NotFound", "The zone '%s' does not exist.", name+id)
}

// digestOf hashes a request's parameters. If tags are compared, it includes them, in any order.
func (c *Cloud) digestOf(r *request) string {
	form := maps.Clone(r.form)
	maps.DeleteFunc(form, func(key string, _ []string) bool { return strings.HasPrefix(key, "TagSpecification.") })
	if c.config.TokenTags.comparesTags() {
		for _, tag := range r.tags(creationTagPrefix) {
			form.Set("tag:"+tag.Key, tag.Value)
		}
	}
	sum := sha256.Sum256([]byte(form.Encode()))
	return hex.EncodeToString(sum[:])
}

// keyARN resolves a key as EC2 does: a volume shows the key's ARN, never the alias that named it.
func keyARN(region region, key string) string {
	if _, alias, isAlias := strings.Cut(key, "alias/"); isAlias {
		sum := sha256.Sum256([]byte(alias))
		key = fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
	}
	if strings.HasPrefix(key, "arn:") {
		return key
	}
	return region.arn("kms", "key/"+key)
}

func (c *Cloud) tokenKey(account, zone, token string) string {
	if c.config.ZonalTokens {
		return owner(account) + "/" + zone + "/" + token
	}
	return c.regionOf(account, zone).String() + "/" + token
}

func (c *Cloud) countVolumes(region region) int {
	count := 0
	for _, v := range c.volumes {
		if v.State != stateDeleted && c.regionOf(v.Account, v.Zone) == region {
			count++
		}
	}
	return count
}
