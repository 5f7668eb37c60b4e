package volumes

import (
	"context"
	"fmt"

	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/usage"
)

type filesystemUsage struct {
	Bytes    counts          `json:"bytes"`
	Inodes   counts          `json:"inodes"`
	ReadOnly bool            `json:"readOnly,omitempty"`
	Fullness plugin.Fullness `json:"fullness,omitempty"`

	ofInodes bool
}

type counts struct {
	usage.Counts

	UsedPercent int `json:"usedPercent"`
}

func (l listing) addUsage(ctx context.Context, rows []row) {
	attached := plugin.Attached{}
	for _, r := range rows {
		if r.bound != nil && !plugin.IsBlock(r.bound) {
			for _, node := range r.Nodes {
				attached[node] = append(attached[node], r.PersistentVolume)
			}
		}
	}
	usages := l.usage(ctx, attached)
	for i := range rows {
		if u, asked := usages[rows[i].PersistentVolume]; u.Err != nil {
			rows[i].UsageError = u.Err.Error()
		} else if asked {
			f := &filesystemUsage{Bytes: counts{u.Bytes, u.Bytes.Percent()}, Inodes: counts{u.Inodes, u.Inodes.Percent()}, ReadOnly: u.ReadOnly}
			f.Fullness, f.ofInodes = plugin.FullnessOf(u.Filesystem)
			rows[i].Usage = f
		}
	}
	if unknown := usages.Unknown(); unknown != "" && ctx.Err() == nil {
		l.warn("cannot read " + unknown)
	}
}

func (r row) used() string {
	switch {
	case r.UsageError != "":
		return "<unknown>"
	case r.Usage == nil:
		return ""
	case r.Usage.ofInodes:
		return fmt.Sprintf("%d%% (inodes %s)", r.Usage.Bytes.UsedPercent, r.Usage.Fullness)
	case r.Usage.Fullness != "":
		return fmt.Sprintf("%d%% (%s)", r.Usage.Bytes.UsedPercent, r.Usage.Fullness)
	}
	return fmt.Sprint(r.Usage.Bytes.UsedPercent, "%")
}

func (r row) inodesUsed() string {
	if r.Usage == nil {
		return r.used()
	}
	return fmt.Sprint(r.Usage.Inodes.UsedPercent, "%")
}
