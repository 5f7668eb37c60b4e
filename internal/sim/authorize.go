package sim

import (
	"slices"
	"strings"
)

// access is one IAM authorization check. A request needs one for each resource that it touches.
type access struct {
	action, arn string
	// requestTags are those that the request adds to, or removes from, this resource.
	requestTags, resourceTags []Tag
	createAction              string
	// absent is set for a resource that does not exist. Its conditions are waived, so that a caller
	// who may use the action at all learns that it is not found.
	absent bool
}

// authorize checks r against the policy, if there is one.
func (c *Cloud) authorize(r *request) *apiError {
	if c.config.Policy == nil {
		return nil
	}
	for _, a := range c.accessesOf(r) {
		a.absent = a.absent && !c.config.DenyMissing
		if reason := c.config.Policy.denialReason(a, c.keysOf(r, a)); reason != "" {
			return apiErrorf("UnauthorizedOperation", "You are not authorized to perform this operation. "+
				"User: %s is not authorized to perform: %s on resource: %s %s.",
				r.region.globalARN("sts", "assumed-role/"+instanceRole+"/caller"), iamName(a.action), a.arn, reason)
		}
	}
	return nil
}

func (c *Cloud) accessesOf(r *request) []access {
	if r.isRead() && r.action != "DescribeSnapshotAttribute" {
		return []access{{action: r.action, arn: "*"}}
	}
	if isSageMaker(r.action) {
		return []access{{action: r.action, arn: r.form.Get("ClusterArn")}}
	}
	var accesses []access
	if kind := map[string]string{"CreateVolume": "volume", "CopyVolumes": "volume", "CreateSnapshot": "snapshot", "CreateSnapshots": "snapshot", "CopySnapshot": "snapshot"}[r.action]; kind != "" {
		made := access{action: r.action, arn: arnOf(r.region, kind, "*"), requestTags: r.tags(creationTagPrefix)}
		accesses = append(accesses, made)
		if len(made.requestTags) > 0 {
			made.action, made.createAction = "CreateTags", r.action
			accesses = append(accesses, made)
		}
	}
	switch r.action {
	case "CreateSnapshots":
		return append(accesses, c.groupAccesses(r)...)
	case "CopySnapshot":
		return append(accesses, c.copySourceAccess(r))
	}
	ids := []string{r.form.Get("VolumeId"), r.form.Get("SourceVolumeId"), r.form.Get("SnapshotId"), r.form.Get("InstanceId")}
	if v := c.volumes[r.form.Get("VolumeId")]; r.action == "DetachVolume" && !r.form.Has("InstanceId") && v != nil && v.Attachment != nil {
		ids = append(ids, v.Attachment.Instance)
	}
	for _, id := range slices.Concat(ids, r.list("SourceSnapshotId"), r.list("ResourceId"), r.form["firstSnapshotId"]) {
		if id != "" {
			accesses = append(accesses, c.accessTo(r, id))
		}
	}
	return accesses
}

func (c *Cloud) accessTo(r *request, id string) access {
	a := access{action: r.action, requestTags: r.tags("Tag")}
	if strings.HasPrefix(id, "i-") {
		instance, apiErr := c.instanceIn(r.region, id)
		a.arn, a.absent, a.resourceTags = arnOf(r.region, "instance", id), apiErr != nil, instance.Tags
		return a
	}
	a.arn = arnOf(r.region, "volume", id)
	if strings.HasPrefix(id, "snap-") {
		a.arn = arnOf(r.region, "snapshot", id)
		if c.publicSnapshot(r.region, id) != nil || c.snapshots[id].sharedInto(r.region) != nil {
			return a
		}
	}
	tags, _, apiErr := c.tagsOf(r.region, id)
	if a.absent = apiErr != nil; !a.absent {
		a.resourceTags = *tags
	}
	return a
}

func arnOf(region region, kind, id string) string {
	if kind == "snapshot" {
		region.account = "" // A snapshot's ARN names no account.
	}
	return region.arn("ec2", kind+"/"+id)
}

func (c *Cloud) keysOf(r *request, a access) conditionKeys {
	keys := conditionKeys{"aws:requestedregion": {r.region.name}}
	keys.addTags("aws:RequestTag", a.requestTags)
	keys.addTags("aws:ResourceTag", a.resourceTags)
	keys.addTags("ec2:ResourceTag", a.resourceTags)
	for key, value := range c.config.PrincipalTags {
		keys.addTags("aws:PrincipalTag", []Tag{{key, value}})
	}
	for _, tag := range a.requestTags {
		keys["aws:tagkeys"] = append(keys["aws:tagkeys"], tag.Key)
	}
	if a.createAction != "" {
		keys["ec2:createaction"] = []string{a.createAction}
	}
	return keys
}

// denialReason says why an access is denied, or returns "". A Deny beats every Allow.
func (p *Policy) denialReason(a access, keys conditionKeys) string {
	reason := "because no identity-based policy allows the " + iamName(a.action) + " action"
	for _, s := range p.statements {
		switch {
		case !s.appliesTo(a, keys):
		case s.deny:
			return "with an explicit deny in an identity-based policy"
		default:
			reason = ""
		}
	}
	return reason
}

func (s statement) appliesTo(a access, keys conditionKeys) bool {
	switch {
	case !s.actions.selects(strings.ToLower(iamName(a.action))) || !s.resources.selects(a.arn):
		return false
	case a.absent && len(s.conditions) > 0:
		return !s.deny
	}
	return !slices.ContainsFunc(s.conditions, func(c condition) bool { return !c.holds(keys) })
}

func (s selector) selects(text string) bool {
	return s.inverse != slices.ContainsFunc(s.patterns, func(pattern string) bool { return wildcardMatch(pattern, text) })
}
