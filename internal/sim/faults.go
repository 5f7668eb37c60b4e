package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zonal-csi/zonal/internal/suggest"
)

// FaultKind is a way in which a request goes wrong.
type FaultKind string

// The kinds of fault.
const (
	// Refuse answers with Code, and does nothing.
	Refuse FaultKind = "refuse"
	// LoseReply carries the request out, then answers with Code or, without one, drops the connection.
	LoseReply FaultKind = "lose-reply"
	// Delay holds the request back. It is then carried out, even if the caller has disconnected.
	Delay FaultKind = "delay"
	// EmptyPage answers a read's first page with nothing but a token.
	EmptyPage FaultKind = "empty-page"
	// Stall accepts the request and stays creating, deleting, attaching, busy, modifying or pending
	// until the faults are cleared.
	Stall FaultKind = "stall"
	// Fail accepts the request, after which the volume vanishes, the attachment is removed or the modification
	// or snapshot copy fails. That is what an unusable KMS key does. Fast restores are listed as unsuccessful.
	Fail FaultKind = "fail"
	// Break accepts the request, and puts the new volume or snapshot in the error state.
	Break FaultKind = "break"
)

// Actions of the metadata service, for faults.
const (
	MetadataToken = "MetadataToken"
	MetadataGet   = "MetadataGet"
)

// Fault makes matching requests go wrong.
type Fault struct {
	// Action is an EC2, EBS, SageMaker or STS action, MetadataToken, MetadataGet, or * for every EC2 action.
	Action string    `json:"action"`
	Kind   FaultKind `json:"kind"`
	// Account and Region narrow the fault to requests that are signed for them.
	Account string `json:"account,omitempty"`
	Region  string `json:"region,omitempty"`
	// Zone, Volume and Device narrow the fault to requests that name them.
	Zone   string `json:"zone,omitempty"`
	Volume string `json:"volume,omitempty"`
	Device string `json:"device,omitempty"`
	// Skip lets that many matching requests pass first. Times then limits the fault; 0 is no limit.
	Skip  int `json:"skip,omitempty"`
	Times int `json:"times,omitempty"`

	Code    string   `json:"code,omitempty"`
	Message string   `json:"message,omitempty"`
	Delay   Duration `json:"delay,omitempty"`
}

// Duration is written in JSON as "1.5s".
type Duration time.Duration

// UnmarshalJSON implements json.Unmarshaler.
func (d *Duration) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		if parsed, err := time.ParseDuration(strings.TrimSpace(text)); err == nil {
			*d = Duration(parsed)
			return nil
		}
	}
	return fmt.Errorf(`%s is not a duration such as "1.5s"`, data)
}

// MarshalJSON implements json.Marshaler.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(d).String()) }

// Inject adds a fault. A request gets the first fault that matches it.
func (c *Cloud) Inject(f Fault) error {
	var err error
	known := slices.Concat(slices.Sorted(maps.Keys(c.actions())), slices.Sorted(maps.Keys(c.stsActions())), []string{listSnapshotBlocks, listChangedBlocks, attachNodeVolume, detachNodeVolume, MetadataToken, MetadataGet, "*"})
	if f.Action, err = suggest.OneOf("action", f.Action, known); err != nil {
		return err
	}
	kinds := []FaultKind{Refuse, LoseReply, Delay, EmptyPage, Stall, Fail, Break}
	if f.Kind, err = suggest.OneOf("kind", string(f.Kind), kinds); err != nil {
		return err
	}
	switch {
	case f.Kind == Refuse && f.Code == "":
		return errors.New("a refuse fault needs a code, such as RequestLimitExceeded")
	case f.Kind == Delay && f.Delay <= 0:
		return errors.New(`a delay fault needs a delay, such as "5s"`)
	case checkAccount(f.Account) != nil:
		return checkAccount(f.Account)
	case f.Region != "" && c.checkRegion(f.Region) != nil:
		return c.checkRegion(f.Region)
	case f.Skip < 0 || f.Times < 0:
		return errors.New("skip and times cannot be negative")
	case !f.Kind.affects(f.Action):
		return fmt.Errorf("a %s fault has no effect on %s", f.Kind, f.Action)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = append(c.faults, f)
	return nil
}

func (k FaultKind) affects(action string) bool {
	switch k {
	case EmptyPage:
		return isDirect(action) || (strings.HasPrefix(action, "Describe") && action != "DescribeAvailabilityZones" && action != "DescribeSnapshotAttribute")
	case Stall:
		return strings.HasSuffix(action, "Volume") || Break.affects(action)
	case Fail:
		return slices.Contains([]string{"CreateVolume", "CopyVolumes", "CopySnapshot", "AttachVolume", attachNodeVolume, "ModifyVolume", "EnableFastSnapshotRestores"}, action)
	case Break:
		return slices.Contains([]string{"CreateVolume", "CopyVolumes", "CreateSnapshot", "CreateSnapshots", "CopySnapshot"}, action)
	case LoseReply:
		return !strings.HasPrefix(action, "Metadata")
	default:
		return true
	}
}

// ClearFaults removes every fault, and lets stalled operations finish.
func (c *Cloud) ClearFaults() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = nil
	for _, v := range c.volumes {
		steps := []*Step{&v.Next}
		for _, a := range v.attachments() {
			steps = append(steps, &a.Next)
		}
		if v.Modification != nil {
			steps = append(steps, &v.Modification.Next)
		}
		for _, step := range steps {
			if step.Fault == Stall {
				step.Fault = ""
				c.settle(v)
			}
		}
	}
	for _, s := range c.snapshots {
		if s.Next.Fault == Stall {
			s.Next.Fault = ""
			c.commitSnapshot(s)
			c.settleSnapshot(s)
		}
	}
}

// faultFor counts r, and returns the fault that applies to it, or the zero Fault.
func (c *Cloud) faultFor(r *request) Fault {
	c.mu.Lock()
	defer c.mu.Unlock()
	calls := c.calls[r.action]
	calls.Total++
	c.calls[r.action] = calls

	for i := range c.faults {
		f := &c.faults[i]
		if !f.matches(r) {
			continue
		}
		if f.Skip > 0 {
			f.Skip--
			continue
		}
		applied := *f
		if f.Times == 1 {
			c.faults = slices.Delete(c.faults, i, i+1)
		} else if f.Times > 1 {
			f.Times--
		}
		return applied
	}
	return Fault{}
}

func (f *Fault) matches(r *request) bool {
	names := func(wanted string, parameters ...string) bool {
		return wanted == "" || slices.ContainsFunc(parameters, func(parameter string) bool {
			return wanted == r.form.Get(parameter) || (!r.isRead() && slices.Contains(r.list(parameter), wanted))
		})
	}
	anyEC2 := f.Action == "*" && r.service == "ec2"
	signed := (f.Account == "" || f.Account == r.region.account) && (f.Region == "" || f.Region == r.region.name)
	return (anyEC2 || f.Action == r.action) && signed &&
		names(f.Zone, "AvailabilityZone") && names(f.Volume, "VolumeId", "SourceVolumeId", "ResourceId") && names(f.Device, "Device")
}

func (f *Fault) apiError() *apiError {
	if f.Message == "" {
		return apiErrorf(f.Code, "The simulator was told to fail this request.")
	}
	return apiErrorf(f.Code, "%s", f.Message)
}

// step starts a transitional state of the named resource, which the request's fault may affect.
func (c *Cloud) step(r *request, span Span, name string) Step {
	step := Step{Due: c.after(span, r.action, name)}
	if kind := r.fault.Kind; kind == Stall || kind == Fail || kind == Break {
		step.Fault = kind
	}
	return step
}
