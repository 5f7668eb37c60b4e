package collect

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/backend"
)

const (
	// listTimeout is for a backend that has answered, and may have a hundred pages.
	listTimeout     = 3 * time.Minute
	deletionsAtOnce = 20
)

// recovery lists the backends, and then any other region that their snapshots are copied to. It returns the status of all.
func (c Collector) recovery(ctx context.Context, request inventory.RecoveryRequest, statuses []backend.Status) (*inventory.Recovery, []backend.Status) {
	answer, seen := &inventory.Recovery{Snapshots: []inventory.RecoverySnapshot{}}, map[string]bool{}
	for listed := 0; listed < len(statuses); {
		next := statuses[listed:]
		found := make([][]recovery.Snapshot, len(next))
		var lists sync.WaitGroup
		for i := range next {
			if status := &next[i]; status.Err == nil {
				lists.Go(func() { found[i], status.Err = c.list(ctx, status.Location, request) })
			}
		}
		lists.Wait()
		var unlisted []cloud.Location
		for i, snapshots := range found {
			for _, s := range snapshots {
				// Two backends can reach one account.
				if id := string(s.Handle.ID); !seen[id] && s.Source.ID != recovery.DummyVolume && c.isWanted(s, request.Prune) {
					seen[id], answer.Snapshots = true, append(answer.Snapshots, c.recoverySnapshotOf(s, backendOf(next[i]).Name))
				}
				for _, at := range s.CopyTo {
					if !slices.Contains(unlisted, at) && !slices.ContainsFunc(statuses, func(known backend.Status) bool { return known.Location == at }) {
						unlisted = append(unlisted, at)
					}
				}
			}
		}
		listed, statuses = len(statuses), append(statuses, c.surveyNew(ctx, unlisted, statuses)...)
	}
	if request.Prune != nil && !request.Prune.DryRun {
		c.prune(ctx, answer.Snapshots)
	}
	return answer, statuses
}

func (c Collector) isWanted(s recovery.Snapshot, prune *inventory.Prune) bool {
	return prune == nil || s.Expired && s.Cluster.Includes(cmp.Or(prune.Cluster, c.ClusterID))
}

// lookUp calls only the handle's backend, since another may be down.
func (c Collector) lookUp(ctx context.Context, text string) []inventory.RecoverySnapshot {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var client recovery.Client
	var found *recovery.Snapshot
	handle, err := cloud.ParseSnapshotHandle(text)
	if err == nil {
		client, err = c.Registry.Recovery(ctx, handle.Location())
	}
	if err == nil {
		found, err = client.Get(ctx, handle.ID)
	}
	if err != nil || found == nil {
		return nil
	}
	return []inventory.RecoverySnapshot{c.recoverySnapshotOf(*found, "")}
}

func (c Collector) surveyNew(ctx context.Context, locations []cloud.Location, known []backend.Status) []backend.Status {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return slices.DeleteFunc(c.Registry.SurveyOwners(ctx, locations), func(s backend.Status) bool {
		return slices.ContainsFunc(known, func(other backend.Status) bool { return other.Name == s.Name && other.Location == s.Location })
	})
}

func (c Collector) list(ctx context.Context, at cloud.Location, request inventory.RecoveryRequest) ([]recovery.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	client, err := c.Registry.Recovery(ctx, at)
	if err != nil {
		return nil, err
	}
	return client.List(ctx, recovery.Query{Namespace: request.Namespace, Expired: request.Prune != nil})
}

func (c Collector) prune(ctx context.Context, expired []inventory.RecoverySnapshot) {
	var deletions errgroup.Group
	deletions.SetLimit(deletionsAtOnce)
	for i := range expired {
		deletions.Go(func() error {
			s := &expired[i]
			locked, err := c.deleteExpired(ctx, s.Handle)
			if s.Locked = locked; locked {
				s.PruneError = "it is locked"
			} else if err != nil {
				s.PruneError = withReason(err)
			}
			return nil
		})
	}
	_ = deletions.Wait() // Each deletion stores its own error.
}

func (c Collector) deleteExpired(ctx context.Context, text string) (locked bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	handle, _ := cloud.ParseSnapshotHandle(text) // It is the driver's own.
	client, err := c.Registry.Recovery(ctx, handle.Location())
	if err != nil {
		return false, err
	}
	return client.Delete(ctx, handle.ID)
}

func (c Collector) recoverySnapshotOf(s recovery.Snapshot, backend string) inventory.RecoverySnapshot {
	described := inventory.RecoverySnapshot{
		Handle: s.Handle.String(), Backend: backend, Cluster: s.Cluster.String(), Original: string(cmp.Or(s.CopyOf, s.Handle.ID)), IsCopy: s.CopyOf != "",
		Volume: string(s.Source.ID), Time: cmp.Or(s.SourceTime, s.Started), SizeGiB: int32(s.Size), Encrypted: s.Encrypted,
		Ready: s.Ready, Archived: s.Archived, Percent: s.Percent, Failure: snapshotOf(s.Snapshot, "").Failure,
		Group: string(s.GroupID), GroupSize: s.GroupSize, Final: s.Final, Expires: s.Expires, PVC: s.PVC,
	}
	if c.ClusterID != "" && s.Cluster.Includes(c.ClusterID) { // Its tags may name other clusters too.
		described.Cluster = c.ClusterID
	}
	if s.PVC != nil && !s.PVC.Released.IsZero() && s.PVC.Released.Before(described.Time) {
		described.Time = s.PVC.Released
	}
	return described
}
