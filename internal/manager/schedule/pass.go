package schedule

import (
	"context"
	"time"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/volumepolicy"
)

// scheduledPVC is a PVC of this driver whose policy has snapshots.
type scheduledPVC struct {
	*pvc

	policy  *policy
	history history
	// requested is the last snapshot that this process has created, which the cache may not show yet.
	requested attempt
	// failedRequest is set while the API server does not take the next.
	failedRequest *failedRequest
	// reported is the problem that last had an event.
	reported reason
}

// failedRequest is a request that has failed, and that is not sent again for retryDelay.
type failedRequest struct {
	at  time.Time
	err error
}

const retryDelay = time.Minute

func (r *failedRequest) isRecent(now time.Time) bool { return r != nil && now.Sub(r.at) < retryDelay }

type volumeKind uint8

const (
	unread volumeKind = iota
	ours
	// inTree is an EBS volume that the snapshot controller refuses, since its PV has no CSI source.
	inTree
	foreign
)

// pass is one look at every PVC and snapshot.
type pass struct {
	*controller
	*cluster

	// byName has nil for a policy without snapshots.
	byName map[string]*policy
	// notFound counts the PVCs by the policy that they name, if it does not exist.
	notFound map[string]int
	// earlier are the histories that get no more snapshots.
	earlier map[historyKey]history
}

type historyKey struct {
	pvcRef

	namespace, policy string
}

// pass returns when the next one is due if nothing changes.
func (c *controller) pass(ctx context.Context, cluster *cluster) (next time.Time) {
	now := c.now()
	p := &pass{controller: c, cluster: cluster, byName: map[string]*policy{}, notFound: map[string]int{}, earlier: map[historyKey]history{}}
	next = now.Add(maxPassInterval)
	for i := range cluster.policies {
		policy := policyOf(&cluster.policies[i], now)
		if p.byName[cluster.policies[i].Name] = policy; policy != nil && policy.nextRun.After(now) && policy.nextRun.Before(next) {
			next = policy.nextRun
		}
	}
	for _, step := range []func(context.Context){p.track, p.takeDue, p.deleteUnwanted, p.addUIDs, p.summarize} {
		ctx, cancel := context.WithTimeout(ctx, stepTimeout)
		if step(ctx); ctx.Err() != nil {
			next = now
		}
		cancel()
	}
	return next
}

// track brings c.scheduled up to date.
func (p *pass) track(ctx context.Context) {
	known, before := p.volumes, p.scheduled
	p.volumes, p.scheduled = map[types.UID]volumeKind{}, make(map[types.UID]*scheduledPVC, len(before))
	for _, pvc := range p.pvcs {
		settings := pvc.settings.Value()
		name := volumepolicy.Name(settings.choice, p.choices[settings.class])
		policy, exists := p.byName[name]
		if !pvc.isEligible || name == "" || exists && policy == nil {
			continue
		}
		if settings.volume != "" {
			if p.volumes[pvc.uid] = known[pvc.uid]; known[pvc.uid] == unread {
				p.volumes[pvc.uid] = p.readVolume(ctx, settings.volume)
			}
			if kind := p.volumes[pvc.uid]; kind == unread || kind == foreign {
				continue
			}
		}
		if !exists {
			p.notFound[name]++
			continue
		}
		s := before[pvc.uid]
		if s == nil || s.policy.name != name { // What one policy has requested says nothing of another's runs.
			s = &scheduledPVC{}
		}
		s.pvc, s.policy, s.history = pvc, policy, s.history[:0]
		p.scheduled[pvc.uid] = s
	}
	p.sortSnapshots()
}

func (p *pass) readVolume(ctx context.Context, name string) volumeKind {
	if ctx.Err() != nil {
		return unread
	}
	pv, err := p.Kube.CoreV1().PersistentVolumes().Get(ctx, name, metav1.GetOptions{})
	switch {
	case err != nil:
		klog.ErrorS(err, "Cannot tell whether a PV is this driver's", "pv", name)
		return unread
	case pv.Spec.CSI != nil && pv.Spec.CSI.Driver == p.Driver:
		return ours
	case pv.Spec.AWSElasticBlockStore != nil:
		return inTree
	}
	return foreign
}

// sortSnapshots puts each snapshot into the history of each of its PVCs.
func (p *pass) sortSnapshots() {
	byOrigin, failedRequests := map[unique.Handle[origin]]history{}, map[types.UID]*failedRequest{}
	for _, s := range p.snapshots {
		if s.name != "" {
			byOrigin[s.origin] = append(byOrigin[s.origin], s)
		}
		if r := p.failedRequests[s.uid]; r != nil && !s.isDeleting {
			failedRequests[s.uid] = r
		}
	}
	p.failedRequests = failedRequests
	for handle, snapshots := range byOrigin {
		o := handle.Value()
		for _, member := range o.members() {
			if s := p.scheduled[member.UID]; s != nil && s.namespace == o.namespace && s.policy.name == o.policy {
				s.history = append(s.history, snapshots...)
			} else {
				key := historyKey{member, o.namespace, o.policy}
				p.earlier[key] = append(p.earlier[key], snapshots...)
			}
		}
	}
	for _, s := range p.scheduled {
		s.history.sort()
	}
	for _, h := range p.earlier {
		h.sort()
	}
}

// isActive is false for a PVC of which no snapshot is taken or expired until somebody acts.
func (p *pass) isActive(s *scheduledPVC) bool {
	return s.policy.invalid.reason == "" && p.volumes[s.uid] != inTree
}
