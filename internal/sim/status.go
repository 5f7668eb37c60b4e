package sim

import (
	"math"
	"time"
)

const stateInitializing = "initializing"

// Initialization is the time in which a restored or copied volume is usable but still fetching its blocks.
type Initialization struct {
	Started time.Time `json:"started"`
	Next    Step      `json:"next"`
}

func (v Volume) needsInitialization() bool {
	return v.SourceVolumeID != "" || (v.SnapshotID != "" && !v.FastRestored)
}

func (v Volume) initializing() bool {
	return v.Initialization != nil || (v.State == stateCreating && v.needsInitialization())
}

func (c *Cloud) describeVolumeStatus(r *request) (reply, *refusal) {
	list := volumeListing()
	list.largestPage = 1000
	// EC2 has no volume-id filter here: volumes are named by id, so one that is missing fails the call.
	list.attribute = func(filter string) func(*Volume) []string {
		return map[string]func(*Volume) []string{
			"availability-zone": volumeAttribute("availability-zone"),
			"volume-status.details-status": func(v *Volume) (values []string) {
				for _, detail := range volumeStatusXMLOf(v).Details {
					values = append(values, detail.Status)
				}
				return values
			},
		}[filter]
	}
	volumes, next, refused := list.page(c, r, c.visible(r.region))
	body := struct {
		Statuses []volumeStatusXML `xml:"volumeStatusSet>item"`
		Next     string            `xml:"nextToken,omitempty"`
	}{Next: next}
	for _, v := range volumes {
		body.Statuses = append(body.Statuses, volumeStatusXMLOf(v))
	}
	return body, refused
}

// volumeStatusXMLOf says ok even of a volume in the error state, as EC2 does.
func volumeStatusXMLOf(v *Volume) volumeStatusXML {
	body := volumeStatusXML{Volume: v.ID, Zone: v.Zone, Outpost: v.Outpost, Status: "ok"}
	state := stateCompleted
	if v.initializing() {
		state, body.Initialization = stateInitializing, initializationXMLOf(v)
	}
	body.Details = []statusDetailXML{{"io-enabled", "passed"}, {"io-performance", "normal"}, {"initialization-state", state}}
	return body
}

func initializationXMLOf(v *Volume) *initializationXML {
	body := &initializationXML{Type: "default"}
	if v.SourceVolumeID != "" {
		body.Type = "volume-copy"
	} else if v.InitializationRate != 0 {
		body.Type = "provisioned-rate"
	}
	if i := v.Initialization; i != nil {
		body.Progress = min(99, int(100*time.Since(i.Started).Seconds()/max(i.Next.Due.Sub(i.Started).Seconds(), 1)))
		if v.InitializationRate != 0 {
			body.SecondsLeft = max(1, int(math.Ceil(time.Until(i.Next.Due).Seconds())))
		}
	}
	return body
}
