package driver

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/internal/ownership"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// tagSet holds one value for a key: the last that was set.
type tagSet []cloud.Tag

func (t *tagSet) set(tags ...cloud.Tag) {
	for _, tag := range tags {
		if i := slices.IndexFunc(*t, func(other cloud.Tag) bool { return other.Key == tag.Key }); i >= 0 {
			(*t)[i] = tag
		} else {
			*t = append(*t, tag)
		}
	}
}

func (t *tagSet) setIfGiven(key, value string) {
	if value != "" {
		t.set(cloud.Tag{Key: key, Value: value})
	}
}

func (t tagSet) get(key string) string { return ec2tag.Value(t, key) }

// checkNew leaves room for the name tag, which the cloud adds.
func (t tagSet) checkNew() error {
	if len(t) >= ec2tag.MaxPerResource {
		return invalid("there would be %d tags, the driver's own included, and EC2 takes %d: remove some", len(t)+1, ec2tag.MaxPerResource)
	}
	for _, tag := range t {
		if utf8.RuneCountInString(tag.Value) > ec2tag.MaxValueLength {
			return invalid("the value of tag %s is longer than EC2's limit of %d characters: use a shorter name", tag.Key, ec2tag.MaxValueLength)
		}
	}
	return nil
}

// checkUserKey validates the key of every tag that a user sets or deletes.
func checkUserKey(key string) error {
	switch {
	case key == "" || utf8.RuneCountInString(key) > ec2tag.MaxKeyLength || hasControlCharacter(key) || !utf8.ValidString(key):
		return fmt.Errorf("tag key %.140q must be 1 to %d characters, with no control character", key, ec2tag.MaxKeyLength)
	case ec2tag.IsReserved(key):
		return fmt.Errorf("tag key %q is reserved: use another", key)
	}
	return nil
}

// breaksXML is true of the characters that EC2's replies cannot carry. One such tag would fail a read that many volumes share.
func breaksXML(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\t\n\r", r) }

func checkUserTag(tag cloud.Tag) error {
	if utf8.RuneCountInString(tag.Value) > ec2tag.MaxValueLength || strings.ContainsFunc(tag.Value, breaksXML) || !utf8.ValidString(tag.Value) {
		return fmt.Errorf("the value of tag %.128q must be text of up to %d characters, with no control character but tabs and line breaks", tag.Key, ec2tag.MaxValueLength)
	}
	return checkUserKey(tag.Key)
}

// tagTemplates are tags as users write them: KEY=TEMPLATE.
type tagTemplates []string

func (t *tagTemplates) parameter() parameter {
	return parameter{"tagSpecification*", func(text string) error {
		*t = append(*t, text)
		return nil
	}}
}

// render gives each tag its value. With skipInvalid, a bad one is logged and left out.
func (t tagTemplates) render(fill func(template string) (string, error), skipInvalid bool) (tags tagSet, err error) {
	for _, text := range t {
		key, template, hasValue := strings.Cut(text, "=")
		tag := cloud.Tag{Key: strings.TrimSpace(key)}
		if tag.Value, err = fill(strings.TrimSpace(template)); err != nil {
			err = fmt.Errorf("tag %.128q: %w", tag.Key, err)
		} else if err = checkUserTag(tag); !hasValue {
			err = fmt.Errorf("tag %.128q has no value: write KEY=VALUE, or KEY= for an empty one", text)
		}
		switch {
		case err == nil:
			tags.set(tag)
		case skipInvalid:
			klog.InfoS("Skipping an invalid tag", "reason", err.Error())
		default:
			return nil, invalid("%v", err)
		}
	}
	return tags, nil
}

// ExtraTags are tags for every volume and snapshot. It is a flag's value.
type ExtraTags struct{ templates tagTemplates }

// Set adds tags that are written KEY=VALUE,KEY=VALUE.
func (e *ExtraTags) Set(text string) error {
	for pair := range strings.SplitSeq(text, ",") {
		if pair = strings.TrimSpace(pair); pair == "" {
			continue
		}
		if !strings.Contains(pair, "=") {
			return fmt.Errorf("%.128q has no value: write KEY=VALUE,KEY=VALUE", pair)
		}
		e.templates = append(e.templates, pair)
	}
	return nil
}

// String returns the tags as Set takes them.
func (e *ExtraTags) String() string { return strings.Join(e.templates, ",") }

// Type names the value in a flag's help.
func (e *ExtraTags) Type() string { return "KEY=VALUE,…" }

// Check finds the errors that would fail every request: a bad key, or a template that does not parse.
func (e *ExtraTags) Check() error {
	_, err := e.templates.render(func(text string) (string, error) {
		_, err := parseTemplate(text)
		return "", err
	}, false)
	return err
}

// pvcNames and snapshotNames are the fields available to tag templates. The sidecars supply them.
type (
	pvcNames      struct{ PVCName, PVCNamespace, PVName string }
	snapshotNames struct{ VolumeSnapshotName, VolumeSnapshotNamespace, VolumeSnapshotContentName string }
)

type volumeTagging struct {
	templates tagTemplates
	names     pvcNames
}

func (v *volumeTagging) parameters() []parameter {
	return []parameter{
		v.templates.parameter(),
		{"csi.storage.k8s.io/pvc/name", into(&v.names.PVCName, parseText)},
		{"csi.storage.k8s.io/pvc/namespace", into(&v.names.PVCNamespace, parseText)},
		{"csi.storage.k8s.io/pv/name", into(&v.names.PVName, parseText)},
	}
}

// snapshotTagging is the part of a VolumeSnapshotClass that makes tags.
type snapshotTagging struct {
	templates tagTemplates
	names     snapshotNames
}

func (s *snapshotTagging) parameters() []parameter {
	return []parameter{
		s.templates.parameter(),
		{"csi.storage.k8s.io/volumesnapshot/name", into(&s.names.VolumeSnapshotName, parseText)},
		{"csi.storage.k8s.io/volumesnapshot/namespace", into(&s.names.VolumeSnapshotNamespace, parseText)},
		{"csi.storage.k8s.io/volumesnapshotcontent/name", into(&s.names.VolumeSnapshotContentName, parseText)},
	}
}

// ownerTags identify the driver and the cluster that own a volume or snapshot.
func (c *controller) ownerTags(name string) (tags tagSet) {
	tags.setIfGiven(ec2tag.Driver, "true")
	if c.ClusterID != "" {
		tags.setIfGiven(ownership.ClusterTagPrefix+c.ClusterID, ownership.Owned)
		tags.setIfGiven("Name", c.ClusterID+"-dynamic-"+name)
		tags.setIfGiven(ownership.ClusterNameTag, c.ClusterID)
	}
	return tags
}

// volumeTags lets --extra-tags override the class's tags, as aws-ebs-csi-driver does for volumes.
func (c *controller) volumeTags(name string, class volumeClass) ([]cloud.Tag, error) {
	names := class.tagging.names
	tags := c.ownerTags(name)
	tags.setIfGiven(ownership.LegacyTag, c.ClusterID)
	tags.setIfGiven(ec2tag.PVCName, names.PVCName)
	tags.setIfGiven(ec2tag.PVCNamespace, names.PVCNamespace)
	tags.setIfGiven(ec2tag.PVName, names.PVName)
	final, unsupported := c.finalSnapshotTags(class)
	given, err := slices.Concat(class.tagging.templates, c.ExtraTags.templates).render(templateRunner(names), c.SkipInvalidTags)
	if err := cmp.Or(unsupported, err); err != nil {
		return nil, err
	}
	tags.set(slices.Concat(class.ratioTags(), final, given)...)
	return tags, tags.checkNew()
}

func (c volumeClass) ratioTags() (tags tagSet) {
	if c.iopsPerGiB > 0 {
		tags.setIfGiven(ec2tag.IOPSPerGB, strconv.Itoa(int(c.iopsPerGiB)))
	}
	if c.keepRatio != nil {
		tags.setIfGiven(ec2tag.KeepIOPSPerGB, strconv.FormatBool(*c.keepRatio))
	}
	return tags
}

// snapshotTags returns all but the name tag. As in aws-ebs-csi-driver, --extra-tags are not templates on
// snapshots, and the class's tags override them.
func (c *controller) snapshotTags(name string, class snapshotTagging) ([]cloud.Tag, error) {
	extra, err := c.ExtraTags.templates.render(func(text string) (string, error) { return text, nil }, c.SkipInvalidTags)
	if err != nil {
		return nil, err
	}
	given, err := class.templates.render(templateRunner(class.names), c.SkipInvalidTags)
	if err != nil {
		return nil, err
	}
	tags := c.ownerTags(name)
	tags.set(slices.Concat(extra, given)...)
	return tags, tags.checkNew()
}
