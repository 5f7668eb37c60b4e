package sim

import (
	"cmp"
	"regexp"
	"strings"
)

const (
	defaultCopyLimit = 20
	// managedKey is the AWS-managed key for EBS, which is every account's default key.
	managedKey = "alias/aws/ebs"

	keyNotAccessible = "Given key ID is not accessible"
)

var (
	bareKeyPattern = regexp.MustCompile(`^([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|mrk-[0-9a-f]{32}|alias/[\w/-]+)$`)
	keyARNPattern  = regexp.MustCompile(`^arn:([a-z-]+):kms:([a-z0-9-]+):\d{12}:(key|alias)/[\w/-]+$`)
)

// copySnapshot is sent to the destination. It has no client token, so a retry creates a duplicate copy.
func (c *Cloud) copySnapshot(r *request) (reply, *apiError) {
	source, sourceErr := c.copySource(r)
	tags, tagsErr := r.creationTags("snapshot")
	if apiErr := cmp.Or(r.require("SourceRegion", "SourceSnapshotId"), tagsErr, r.checkCopyParameters(), sourceErr, r.dryRun(), c.checkCopyLimit(r.region)); apiErr != nil {
		return nil, apiErr
	}
	s := &Snapshot{
		ID: newID("snap"), Account: recorded(r.region.account), Region: r.region.name, VolumeID: copiedVolumeID, State: statePending,
		SizeGiB: source.SizeGiB, Description: r.form.Get("Description"), Tags: tags, Started: c.now(),
		CopyOf: source.ID, OriginalVolumeID: cmp.Or(source.OriginalVolumeID, source.VolumeID),
	}
	c.encryptCopy(r, s, source)
	if err := c.disks.duplicate(source.ID, s.ID); err != nil {
		return nil, apiErrorf("InternalError", "The snapshot's bytes could not be copied: %v", err)
	}
	c.baseCopy(s, source)
	s.Next = c.step(r, cmp.Or(c.config.Timing.SnapshotCopy, c.config.Timing.Snapshot), cmp.Or(source.Tag("CSIVolumeSnapshotName"), s.ID))
	c.snapshots[s.ID] = s
	c.commitSnapshot(s)
	c.settleSnapshot(s)
	return struct {
		ID   string `xml:"snapshotId"`
		Tags []Tag  `xml:"tagSet>item"`
	}{s.ID, tags}, nil
}

// sourceRegion is where the caller of a CopySnapshot looks for the source.
func (r *request) sourceRegion() region {
	return region{account: r.region.account, name: r.form.Get("SourceRegion")}
}

func (c *Cloud) copySource(r *request) (*Snapshot, *apiError) {
	from := r.sourceRegion()
	switch {
	case len(c.zonesIn(from)) == 0 || from.partition() != r.region.partition():
		return nil, apiErrorf("InvalidParameterValue", "Value (%s) for parameter SourceRegion is invalid.", from.name)
	case c.downRegions[from.name]:
		return nil, regionUnavailable(from.name)
	}
	source, apiErr := c.restorableSnapshot(from, r.form.Get("SourceSnapshotId"))
	switch {
	case apiErr != nil:
		return nil, apiErr
	case source.Outpost != "":
		return nil, apiErrorf("UnsupportedOperation", "The snapshot '%s' is on an Outpost and cannot be copied.", source.ID)
	case source.State != stateCompleted:
		return nil, incorrectSnapshotState(source)
	}
	return source, nil
}

func (r *request) checkCopyParameters() *apiError {
	switch {
	case r.form.Has("Encrypted") && !r.flag("Encrypted"):
		return apiErrorf("InvalidParameterValue", "The parameter Encrypted cannot be set to false.")
	case r.form.Get("KmsKeyId") != "" && !r.flag("Encrypted"):
		return keyWithoutEncryption()
	}
	return r.checkDescription()
}

func (c *Cloud) checkCopyLimit(destination region) *apiError {
	pending, limit := 0, cmp.Or(c.config.CopyLimit, defaultCopyLimit)
	for _, s := range c.snapshots {
		if s.CopyOf != "" && s.State == statePending && s.region() == destination {
			pending++
		}
	}
	if pending >= limit {
		return apiErrorf("ResourceLimitExceeded", "Too many snapshot copies in progress. The limit is %d for this destination region.", limit)
	}
	return nil
}

// encryptCopy never removes encryption. EC2 checks the key asynchronously, so a bad one fails the copy and not the call.
func (c *Cloud) encryptCopy(r *request, s, source *Snapshot) {
	key := r.form.Get("KmsKeyId")
	if r.fault.Kind == Fail || (key != "" && !isKeyOf(r.region, key)) {
		s.Failure = keyNotAccessible
	}
	if s.Encrypted = source.Encrypted || r.flag("Encrypted") || c.config.EncryptByDefault; !s.Encrypted {
		return
	}
	if source.region() == r.region {
		key = cmp.Or(key, source.KMSKeyID)
	}
	s.KMSKeyID = keyARN(r.region, cmp.Or(key, managedKey))
}

// isKeyOf reports whether key could name a KMS key in the region. The simulator keeps no list of keys.
func isKeyOf(region region, key string) bool {
	if !strings.HasPrefix(key, "arn:") {
		return bareKeyPattern.MatchString(key)
	}
	parts := keyARNPattern.FindStringSubmatch(key)
	return parts != nil && parts[1] == region.partition() && parts[2] == region.name
}

// baseCopy finds the snapshot, if any, that a new copy is incremental to, and makes the new one the most recent.
func (c *Cloud) baseCopy(s, source *Snapshot) {
	bases := []*Snapshot{source}
	for _, earlier := range c.snapshots {
		if earlier.LatestCopy && earlier.OriginalVolumeID == s.OriginalVolumeID && earlier.region() == s.region() {
			earlier.LatestCopy = false
			c.commitSnapshot(earlier)
			bases = append(bases, earlier)
		}
	}
	s.LatestCopy, s.Lineage = true, s.ID
	for _, base := range bases {
		if base.region() == s.region() && base.State == stateCompleted && base.KMSKeyID == s.KMSKeyID {
			s.Incremental, s.Lineage = true, base.lineage()
			return
		}
	}
}

// failOrphanedCopies applies Config.CopyNeedsSource, after source has been deleted or its permissions have changed.
func (c *Cloud) failOrphanedCopies(source *Snapshot) {
	if !c.config.CopyNeedsSource {
		return
	}
	for _, s := range c.snapshots {
		if s.CopyOf != source.ID || s.State != statePending {
			continue
		}
		if c.snapshots[source.ID] == nil || (s.Account != source.Account && !source.isSharedWith(owner(s.Account))) {
			s.Failure = "Source snapshot is not found"
			c.commitSnapshot(s)
		}
	}
}

// copySourceAccess is the IAM check of a CopySnapshot's source. Only its owner sees its tags.
func (c *Cloud) copySourceAccess(r *request) access {
	inSource := *r
	inSource.region = r.sourceRegion()
	return c.accessTo(&inSource, r.form.Get("SourceSnapshotId"))
}
