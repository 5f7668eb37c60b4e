package recovery

import (
	"strings"
	"time"

	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// PVC is what a snapshot records of its volume's PVC. Outside Kubernetes, most of it is empty.
type PVC struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// UID is not recorded.
	UID          string `json:"-"`
	StorageClass string `json:"storageClass,omitempty"`
	// Size is the PV's capacity, as a Kubernetes quantity. The snapshot can be larger.
	Size        string   `json:"size,omitempty"`
	VolumeMode  string   `json:"volumeMode,omitempty"`
	AccessModes []string `json:"accessModes,omitempty"`
	Filesystem  string   `json:"filesystem,omitempty"`
	// AttributesClass is its VolumeAttributesClass, and Policy is the VolumePolicy that the PVC itself names.
	AttributesClass string `json:"attributesClass,omitempty"`
	Policy          string `json:"policy,omitempty"`
	// Released is when the PVC was deleted, if that was before the snapshot. The data is no newer.
	Released time.Time `json:"released,omitzero"`
	// Discarded is set for a volume that a move has created and has no use for. It is not recorded.
	Discarded bool `json:"-"`
}

// fields are the record's keys. A reader ignores those that it does not know.
func (p *PVC) fields(accessModes, released *string) []field {
	return []field{
		{"namespace", &p.Namespace}, {"name", &p.Name}, {"class", &p.StorageClass}, {"size", &p.Size}, {"mode", &p.VolumeMode},
		{"access", accessModes}, {"fs", &p.Filesystem}, {"vac", &p.AttributesClass}, {"policy", &p.Policy}, {"released", released},
	}
}

type field struct {
	key   string
	value *string
}

// Tags returns the record as KEY=VALUE words, in as many tags as they need. All the snapshots of a group get the same
// tags, so for those member names the volume.
func (p PVC) Tags(member cloud.VolumeID) (tags []cloud.Tag) {
	accessModes, released := strings.Join(p.AccessModes, ","), ""
	if !p.Released.IsZero() {
		released = p.Released.UTC().Format(time.RFC3339)
	}
	var words []string
	for _, f := range p.fields(&accessModes, &released) {
		if *f.value != "" && !strings.ContainsFunc(*f.value, func(r rune) bool { return r <= ' ' || r > '~' }) {
			words = append(words, f.key+"="+*f.value)
		}
	}
	for text := strings.Join(words, " "); text != ""; {
		end := min(len(text), ec2tag.MaxValueLength)
		for end < len(text) && (text[end-1] == ' ' || text[end] == ' ') { // AWS may trim a value.
			end--
		}
		tags, text = append(tags, cloud.Tag{Key: pvcKey(member, len(tags)), Value: text[:end]}), text[end:]
	}
	return tags
}

func pvcKey(member cloud.VolumeID, part int) string {
	return strings.TrimSuffix(pvcTag+"/"+string(member), "/") + strings.Repeat("+", part)
}

// pvcOf returns nil if the tags name no PVC.
func pvcOf(tags []cloud.Tag, member cloud.VolumeID) *PVC {
	var text strings.Builder
	for part := 0; ec2tag.Value(tags, pvcKey(member, part)) != ""; part++ {
		text.WriteString(ec2tag.Value(tags, pvcKey(member, part)))
	}
	var p PVC
	var accessModes, released string
	fields := p.fields(&accessModes, &released)
	for word := range strings.FieldsSeq(text.String()) {
		for _, f := range fields {
			if value, found := strings.CutPrefix(word, f.key+"="); found {
				*f.value = value
			}
		}
	}
	if p.Namespace == "" || p.Name == "" {
		return nil
	}
	if accessModes != "" {
		p.AccessModes = strings.Split(accessModes, ",")
	}
	p.Released, _ = time.Parse(time.RFC3339, released) // Without it, the snapshot's own time counts.
	return &p
}

// PVQuery asks for the PV of a volume.
type PVQuery struct {
	Volume cloud.VolumeID
	// LikelyName is from the volume's tags, and may be empty or outdated.
	LikelyName string
	// Deleting is set if the PV is expected to be Released.
	Deleting bool
}
