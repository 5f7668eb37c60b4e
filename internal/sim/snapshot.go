package sim

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/klog/v2"
)

const (
	statePending = "pending"

	maxDescriptionLength = 255
)

var snapshotIDPattern = regexp.MustCompile(`^snap-([0-9a-f]{8}|[0-9a-f]{17})$`)

// Snapshot is a snapshot's state, as it is stored.
type Snapshot struct {
	ID string `json:"id"`
	// Account is empty for DefaultAccount.
	Account     string    `json:"account,omitempty"`
	Region      string    `json:"region"`
	VolumeID    string    `json:"volumeId"`
	State       string    `json:"state"`
	SizeGiB     int       `json:"sizeGiB"`
	Description string    `json:"description,omitempty"`
	Outpost     string    `json:"outpost,omitempty"`
	Encrypted   bool      `json:"encrypted"`
	KMSKeyID    string    `json:"kmsKeyId,omitempty"`
	Tags        []Tag     `json:"tags,omitempty"`
	Started     time.Time `json:"started"`
	Completed   time.Time `json:"completed,omitzero"`
	Next        Step      `json:"next,omitzero"`
	// Failure is why the snapshot is in the error state or, while it is pending, why it will end there.
	Failure string `json:"failure,omitempty"`
	// Lineage is its volume's.
	Lineage string `json:"lineage,omitempty"`
	// Doomed is set when the snapshot was deleted while pending, which takes effect on completion.
	Doomed bool `json:"doomed,omitempty"`

	// CopyOf is the source of a copy, and OriginalVolumeID the volume that its data came from. EC2 shows neither.
	CopyOf           string `json:"copyOf,omitempty"`
	OriginalVolumeID string `json:"originalVolumeId,omitempty"`
	// Incremental is set on a copy for which EBS would transfer and store only the changed blocks.
	Incremental bool `json:"incremental,omitempty"`
	// LatestCopy is set until another snapshot of the same volume is copied to the same account and region.
	LatestCopy bool `json:"latestCopy,omitempty"`
	// SharedWith lists the accounts that have the create volume permission.
	SharedWith []string `json:"sharedWith,omitempty"`

	FastRestoreZones []string `json:"fastRestoreZones,omitempty"`
	Lock             *Lock    `json:"lock,omitempty"`
	// Locked is when the lock took its present mode. The cooling-off period runs from then.
	Locked time.Time `json:"locked,omitzero"`
}

// Tag returns the value of a tag, or "".
func (s Snapshot) Tag(key string) string { return tagValue(s.Tags, key) }

func (s Snapshot) clone() Snapshot {
	s.Tags, s.FastRestoreZones, s.SharedWith = slices.Clone(s.Tags), slices.Clone(s.FastRestoreZones), slices.Clone(s.SharedWith)
	if s.Lock != nil {
		s.Lock = new(*s.Lock)
	}
	return s
}

// Snapshots returns the true state of every snapshot that exists, ignoring ReadLag, oldest first.
func (c *Cloud) Snapshots() []Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	snapshots := []Snapshot{}
	for _, s := range c.snapshots {
		snapshots = append(snapshots, s.clone())
	}
	slices.SortFunc(snapshots, func(a, b Snapshot) int { return cmp.Or(a.Started.Compare(b.Started), strings.Compare(a.ID, b.ID)) })
	return snapshots
}

// createSnapshot has no client token, so it is not idempotent: a retry creates a duplicate snapshot.
func (c *Cloud) createSnapshot(r *request) (reply, *apiError) {
	v, volumeErr := c.volumeIn(r.region, r.form.Get("VolumeId"))
	tags, tagsErr := r.creationTags("snapshot")
	if apiErr := cmp.Or(r.require("VolumeId"), volumeErr, tagsErr); apiErr != nil {
		return nil, apiErr
	}
	s, apiErr := r.newSnapshot(v, tags, c.now())
	if apiErr := cmp.Or(apiErr, r.dryRun(), c.mayBeSnapshotted(v)); apiErr != nil {
		return nil, apiErr
	}
	if err := c.disks.duplicate(v.ID, s.ID); err != nil {
		return nil, apiErrorf("InternalError", "The volume's bytes could not be copied: %v", err)
	}
	v.Snapshotted = s.Started
	c.commit(v)
	s.Next = c.step(r, c.config.Timing.Snapshot, cmp.Or(s.Tag("CSIVolumeSnapshotName"), s.ID))
	c.snapshots[s.ID] = s
	body := c.snapshotXML(s)
	c.commitSnapshot(s)
	c.settleSnapshot(s)
	return body, nil
}

func (r *request) newSnapshot(v *Volume, tags []Tag, started time.Time) (*Snapshot, *apiError) {
	s := &Snapshot{
		ID: newID("snap"), Account: v.Account, Region: r.region.name, VolumeID: v.ID, State: statePending, SizeGiB: v.usableGiB(),
		Description: r.form.Get("Description"), Outpost: r.form.Get("OutpostArn"),
		Encrypted: v.Encrypted, KMSKeyID: v.KMSKeyID, Lineage: v.Lineage, Tags: tags, Started: started,
	}
	if s.Outpost != "" && s.Outpost != v.Outpost {
		return nil, apiErrorf("InvalidParameterValue", "The volume '%s' is not on the Outpost '%s'.", v.ID, s.Outpost)
	}
	return s, r.checkDescription()
}

func (r *request) checkDescription() *apiError {
	if len(r.form.Get("Description")) > maxDescriptionLength {
		return apiErrorf("InvalidParameterValue", "The description is longer than %d characters.", maxDescriptionLength)
	}
	return nil
}

func (c *Cloud) mayBeSnapshotted(v *Volume) *apiError {
	unfinished, allowed := 0, 5
	if v.Type == "st1" || v.Type == "sc1" {
		allowed = 1
	}
	for _, s := range c.snapshots {
		if s.VolumeID == v.ID && s.State != stateCompleted { // Those in error count too.
			unfinished++
		}
	}
	switch {
	case !v.usable():
		return incorrectState(v.ID, v.State)
	case c.now().Sub(v.Snapshotted).Abs() < c.config.Timing.SnapshotGap: // The clock may have been set back.
		return apiErrorf("SnapshotCreationPerVolumeRateExceeded",
			"The maximum per volume CreateSnapshot request rate has been exceeded. Use an increasing or variable sleep interval between requests.")
	case unfinished >= allowed:
		return apiErrorf("ConcurrentSnapshotLimitExceeded", "Volume '%s' has reached its limit of %d snapshots in progress.", v.ID, allowed)
	}
	return nil
}

func (c *Cloud) deleteSnapshot(r *request) (reply, *apiError) {
	s, apiErr := c.snapshotIn(r.region, r.form.Get("SnapshotId"))
	switch apiErr = cmp.Or(r.require("SnapshotId"), apiErr, r.dryRun()); {
	case apiErr != nil:
		return nil, apiErr
	case s.isLocked(c.now()):
		return nil, apiErrorf("SnapshotLocked", "The snapshot '%s' is locked in %s mode until %s and cannot be deleted.",
			s.ID, s.Lock.Mode, s.Lock.Expires.UTC().Format(time.RFC3339))
	case s.State == statePending:
		s.Doomed = true
		c.commitSnapshot(s)
	default:
		c.removeSnapshot(s)
	}
	return doneXML{true}, nil
}

func (c *Cloud) commitSnapshot(s *Snapshot) {
	c.snapshotHistory.add(s.ID, new(s.clone()), c.config.ReadLag)
	if err := c.store.saveSnapshot(s); err != nil {
		klog.ErrorS(err, "The snapshot's state was not saved and will not survive a restart", "snapshot", s.ID)
	}
}

// settleSnapshot ends the pending state if that is due, and otherwise sets a timer for it.
func (c *Cloud) settleSnapshot(s *Snapshot) {
	c.stopTimer(s.ID)
	if c.closed || s.State != statePending || s.Next.Fault == Stall {
		return
	}
	if wait := time.Until(s.Next.Due); wait > 0 {
		c.setTimer(s.ID, wait, func() { c.settleSnapshot(s) })
		return
	}
	if s.Next.Fault == Break || s.Failure != "" {
		s.State = stateError
	} else {
		s.State, s.Completed = stateCompleted, c.now()
	}
	s.Next = Step{}
	if s.Doomed {
		c.removeSnapshot(s)
		return
	}
	c.commitSnapshot(s)
}

func (c *Cloud) removeSnapshot(s *Snapshot) {
	delete(c.snapshots, s.ID)
	c.failOrphanedCopies(s)
	c.snapshotHistory.add(s.ID, nil, c.config.ReadLag)
	c.setTimer(s.ID, c.config.ReadLag, func() {
		delete(c.snapshotHistory, s.ID)
		delete(c.timers, s.ID)
	})
	if err := cmp.Or(c.store.remove(s.ID), c.disks.remove(s.ID)); err != nil {
		klog.ErrorS(err, "The snapshot's files were not removed", "snapshot", s.ID)
	}
}

func (c *Cloud) snapshotIn(region region, id string) (*Snapshot, *apiError) {
	if !snapshotIDPattern.MatchString(id) {
		return nil, apiErrorf("InvalidSnapshotID.Malformed", "The snapshot ID '%s' is malformed", id)
	}
	s := c.snapshots[id]
	if s == nil || s.region() != region {
		return nil, snapshotNotFound(id)
	}
	return s, nil
}

func (s *Snapshot) region() region { return region{account: owner(s.Account), name: s.Region} }

func snapshotNotFound(id string) *apiError {
	return apiErrorf("InvalidSnapshot.NotFound", "The snapshot '%s' does not exist.", id)
}

func incorrectSnapshotState(s *Snapshot) *apiError {
	return apiErrorf("IncorrectState", "Snapshot '%s' is in the '%s' state.", s.ID, s.State)
}

func (c *Cloud) describeSnapshots(r *request) (reply, *apiError) {
	owners := r.list("Owner")
	if slices.Contains(owners, "self") {
		owners = append(owners, r.region.account)
	}
	visible := c.publicSnapshots(r.region)
	for _, s := range c.snapshotHistory.at(c.readMoment()) {
		if s.region() == r.region {
			visible = append(visible, s)
		} else if shared := s.sharedInto(r.region); shared != nil {
			visible = append(visible, shared)
		}
	}
	visible = slices.DeleteFunc(visible, func(s *Snapshot) bool { return len(owners) > 0 && !slices.Contains(owners, owner(s.Account)) })
	snapshots, next, apiErr := listing[*Snapshot]{
		idParameter: "SnapshotId", maxPageSize: 1000, notFound: snapshotNotFound, attribute: snapshotAttribute,
		id: func(s *Snapshot) string { return s.ID },
	}.page(c, r, visible)
	body := struct {
		Snapshots []snapshotXML `xml:"snapshotSet>item"`
		Next      string        `xml:"nextToken,omitempty"`
	}{Next: next}
	for _, s := range snapshots {
		described := c.snapshotXML(s)
		described.FullSize, described.Progress = c.writtenBytes(s), "99%" // As in most recorded replies for a pending one.
		if s.State == stateCompleted {
			described.Progress = "100%"
		}
		body.Snapshots = append(body.Snapshots, described)
	}
	return body, apiErr
}

func snapshotAttribute(filter string) func(*Snapshot) []string {
	if read := tagAttribute(filter); read != nil {
		return func(s *Snapshot) []string { return read(s.Tags) }
	}
	return map[string]func(*Snapshot) []string{
		"snapshot-id": func(s *Snapshot) []string { return []string{s.ID} },
		"volume-id":   func(s *Snapshot) []string { return []string{s.VolumeID} },
		"status":      func(s *Snapshot) []string { return []string{s.State} },
		"description": func(s *Snapshot) []string { return []string{s.Description} },
		"owner-id":    func(s *Snapshot) []string { return []string{owner(s.Account)} },
	}[filter]
}
