package autoexpand

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/usage"
	"github.com/zonal-csi/zonal/internal/volumepolicy"
)

// watchedPVC is a PVC that names a policy. What a restart loses of it is measured again.
type watchedPVC struct {
	*pvc

	policyName string
	// policy is nil if there is none of that name.
	policy *policy
	// unknown is why this pass has no usage for a volume that is attached.
	unknown error

	trend        trend
	pendingSince time.Time
	// othersModifications were seen to change the PVC, and are not in its annotation yet.
	othersModifications modifications
	// problemSeen is when its problem last held, and timeLeft is the forecast of then.
	problemSeen time.Time
	timeLeft    time.Duration
	// refused is when the API server last refused a larger request.
	refused time.Time
	// unrecorded is a status that has been reported, but that the API server did not take.
	unrecorded *volumepolicy.Status
	// policyChanged is set from a change of the policy until the recommendation on record follows it.
	policyChanged bool

	handle     string
	volume     *inventory.Volume
	volumeRead time.Time
}

// task is a PVC that may need a write.
type task struct {
	*watchedPVC

	situation situation
}

// pass takes one sample of every PVC, and acts on it. The PVCs are read before the usage, and written only if they have
// not changed, so no usage from before an expansion is taken for that after it.
func (c *controller) pass(ctx context.Context, cluster *cluster) {
	untracked := c.track(cluster)
	reports := map[string]*nodeReport{}
	for _, w := range c.watched {
		for _, node := range cluster.nodes[w.status.Volume] {
			if w.policy != nil && reports[node] == nil {
				reports[node] = &nodeReport{}
			}
		}
	}
	c.readNodes(ctx, reports, cluster.urls)

	var tasks []*task
	for _, w := range c.watched {
		fs, at := w.findUsage(cluster.nodes[w.status.Volume], reports)
		if fs == nil {
			// A problem stays on record while a node does not answer, but not once no pod writes to the volume.
			if w.unknown == nil && w.mayNeedWrite() {
				untracked = append(untracked, w)
			}
			continue
		}
		w.trend.observe(at, *fs)
		if s := c.situationOf(w, *fs, cluster); w.trend.isMeasured() || isFull(*fs) {
			if s.needsAttention() || w.mayNeedWrite() {
				tasks = append(tasks, &task{w, s})
			}
		}
	}
	slices.SortFunc(tasks, func(a, b *task) int {
		return cmp.Or(cmp.Compare(a.situation.timeLeft(a.size), b.situation.timeLeft(b.size)), cmp.Compare(a.uid, b.uid))
	})
	c.act(ctx, cluster, c.readVolumes(ctx, tasks), untracked)
	c.summarize(ctx, cluster)
}

// track brings c.watched up to date. It returns the PVCs that have a problem or a recommendation on record, and no policy any longer.
func (c *controller) track(cluster *cluster) (untracked []*watchedPVC) {
	policies := map[string]*policy{}
	for i := range cluster.policies {
		policies[cluster.policies[i].Name] = policyOf(&cluster.policies[i])
	}
	watched := make(map[types.UID]*watchedPVC, len(c.watched))
	for _, p := range cluster.pvcs {
		var ofClass volumepolicy.Choice
		if class := cluster.classes[p.class]; class != nil {
			ofClass = class.choice
		}
		name := volumepolicy.Name(p.choice, ofClass)
		policy, exists := policies[name]
		if p.uid == "" || name == "" || exists && policy == nil {
			if p.status.Problem != "" || p.status.Recommended > 0 {
				untracked = append(untracked, &watchedPVC{pvc: p})
			}
			continue
		}
		w := c.watched[p.uid]
		if w == nil {
			w = &watchedPVC{pvc: p, problemSeen: c.now(), timeLeft: never}
		}
		if !exists && (w.policyName != name || w.policy != nil) {
			c.reportMissingPolicy(p, name)
		}
		if w.policy != nil && policy != nil && w.policy.AutoExpand != policy.AutoExpand {
			w.policyChanged = true
		}
		w.policyName, w.policy = name, policy
		w.update(p, c.now())
		watched[p.uid] = w
	}
	c.watched = watched
	return untracked
}

// update notes the modifications that somebody else has asked for, since they count towards EC2's limit too.
func (w *watchedPVC) update(p *pvc, now time.Time) {
	isOurs := slices.ContainsFunc(p.status.Modifications, func(m volumepolicy.Modification) bool { return m.Size == p.size })
	if p.size > w.size && !isOurs || p.attributesClass != w.attributesClass {
		w.othersModifications = w.othersModifications.plus(volumepolicy.Modification{Time: now, Size: p.size})
	}
	if p.requested <= p.size || p.requested != w.requested || w.pendingSince.IsZero() {
		w.pendingSince = now
	}
	if w.pvc = p; w.unrecorded != nil {
		w.pvc = new(*p)
		w.status.Problem, w.status.Message, w.status.FullAt, w.status.Recommended =
			w.unrecorded.Problem, w.unrecorded.Message, w.unrecorded.FullAt, w.unrecorded.Recommended
	}
}

// findUsage believes only a node that the volume is attached to. After a forced detach, another can still have a mount of it.
func (w *watchedPVC) findUsage(nodes []string, reports map[string]*nodeReport) (*usage.Filesystem, time.Time) {
	if w.unknown = nil; w.policy == nil {
		return nil, time.Time{}
	}
	for _, node := range nodes {
		report := reports[node]
		w.unknown = cmp.Or(w.unknown, report.err)
		if slices.Contains(report.Unresponsive, w.status.Volume) {
			w.unknown = fmt.Errorf("node %s: the filesystem does not respond", node)
		}
		for i, fs := range report.Filesystems {
			if fs.PersistentVolume == w.status.Volume && !fs.ReadOnly && fs.Bytes.Capacity() > 0 {
				w.unknown = nil
				return &report.Filesystems[i], report.at
			}
		}
	}
	return nil, time.Time{}
}

// mayNeedWrite is true if there is something to record, or something on record that may have ended.
func (w *watchedPVC) mayNeedWrite() bool {
	return w.status.Problem != "" || w.status.Recommended > 0 || len(w.othersModifications) > 0 || w.unrecorded != nil
}

func (w *watchedPVC) modifications() modifications {
	all := modifications(w.status.Modifications)
	for _, m := range w.othersModifications {
		all = all.plus(m)
	}
	return all
}

func (c *controller) situationOf(w *watchedPVC, fs usage.Filesystem, cluster *cluster) situation {
	return situation{
		now: c.now(), policy: w.policy.AutoExpand, size: w.size, requested: w.requested, pendingFor: c.now().Sub(w.pendingSince),
		limit: cluster.limitOf(w.pvc, w.policy),
		usage: fs, forecast: w.trend.forecast(w.status.Modifications), modifications: w.modifications(), minModificationTime: c.MinModificationTime,
	}
}
