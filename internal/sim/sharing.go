package sim

import (
	"cmp"
	"fmt"
	"slices"
)

const createVolumePermission = "createVolumePermission"

func (s *Snapshot) isSharedWith(account string) bool { return slices.Contains(s.SharedWith, account) }

// sharedInto returns s as the account that it is shared with sees it, which is without tags, or nil.
func (s *Snapshot) sharedInto(region region) *Snapshot {
	if s == nil || s.Region != region.name || owner(s.Account) == region.account || !s.isSharedWith(region.account) {
		return nil
	}
	shared := s.clone()
	shared.Tags, shared.FastRestoreZones = nil, nil
	return &shared
}

// sharedSnapshot finds another account's snapshot. A new share takes as long to work as a read takes to show it.
func (c *Cloud) sharedSnapshot(region region, id string) *Snapshot {
	shared := c.snapshots[id].sharedInto(region)
	if shared == nil || stateAt(c.snapshotHistory[id], c.readMoment()).sharedInto(region) == nil {
		return nil
	}
	return shared
}

func (c *Cloud) modifySnapshotAttribute(r *request) (reply, *apiError) {
	s, snapshotErr := c.snapshotIn(r.region, r.form.Get("SnapshotId"))
	added, removed, changeErr := r.permissionChanges()
	switch apiErr := cmp.Or(r.require("SnapshotId"), changeErr, snapshotErr, r.dryRun()); {
	case apiErr != nil:
		return nil, apiErr
	case len(added) > 0 && s.KMSKeyID == keyARN(r.region, managedKey):
		return nil, apiErrorf("OperationNotPermitted", "Encrypted snapshots with EBS default key cannot be shared")
	case len(added) > 0 && s.Outpost != "":
		return nil, apiErrorf("UnsupportedOperation", "The snapshot '%s' is on an Outpost and cannot be shared.", s.ID)
	}
	accounts := slices.DeleteFunc(slices.Concat(s.SharedWith, added), func(account string) bool { return slices.Contains(removed, account) })
	s.SharedWith = slices.Compact(slices.Sorted(slices.Values(accounts)))
	c.commitSnapshot(s)
	c.failOrphanedCopies(s)
	return doneXML{true}, nil
}

// permissionChanges reads both forms of a ModifySnapshotAttribute: CreateVolumePermission, and OperationType with UserId.
func (r *request) permissionChanges() (added, removed []string, apiErr *apiError) {
	accounts := func(operation string) (ids []string) {
		for i := 1; ; i++ {
			key := fmt.Sprintf("CreateVolumePermission.%s.%d.UserId", operation, i)
			if !r.form.Has(key) {
				return ids
			}
			ids = append(ids, r.form.Get(key))
		}
	}
	added, removed = accounts("Add"), accounts("Remove")
	attribute := r.form.Get("Attribute")
	switch operation := r.form.Get("OperationType"); {
	case attribute != "" && attribute != createVolumePermission:
		return nil, nil, invalidAttribute(attribute)
	case slices.ContainsFunc([]string{"UserGroup.1", "CreateVolumePermission.Add.1.Group", "CreateVolumePermission.Remove.1.Group"}, r.form.Has):
		return nil, nil, apiErrorf("UnsupportedOperation", "The simulator does not make snapshots public.")
	case attribute != "" && operation == "add":
		added = append(added, r.list("UserId")...)
	case attribute != "" && operation == "remove":
		removed = append(removed, r.list("UserId")...)
	}
	if (len(added) == 0) == (len(removed) == 0) {
		return nil, nil, apiErrorf("InvalidParameterCombination", "Either add or remove create volume permissions, but not both.")
	}
	for _, account := range slices.Concat(added, removed) {
		if !accountPattern.MatchString(account) {
			return nil, nil, apiErrorf("InvalidAMIAttributeItemValue", "Invalid attribute item value \"%s\" for userId item type.", account)
		}
	}
	return added, removed, nil
}

func invalidAttribute(name string) *apiError {
	return apiErrorf("InvalidParameterValue", "Value (%s) for parameter attribute is invalid. Expected %s.", name, createVolumePermission)
}

// describeSnapshotAttribute answers the owner alone.
func (c *Cloud) describeSnapshotAttribute(r *request) (reply, *apiError) {
	id := r.form.Get("SnapshotId")
	s := stateAt(c.snapshotHistory[id], c.readMoment())
	switch apiErr := r.require("SnapshotId", "Attribute"); {
	case apiErr != nil:
		return nil, apiErr
	case r.form.Get("Attribute") != createVolumePermission:
		return nil, invalidAttribute(r.form.Get("Attribute"))
	case s == nil || s.region() != r.region:
		return nil, snapshotNotFound(id)
	}
	type permissionXML struct {
		Account string `xml:"userId"`
	}
	body := struct {
		ID          string          `xml:"snapshotId"`
		Permissions []permissionXML `xml:"createVolumePermission>item"`
	}{ID: id}
	for _, account := range s.SharedWith {
		body.Permissions = append(body.Permissions, permissionXML{account})
	}
	return body, nil
}
