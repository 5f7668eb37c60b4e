package schedule

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
)

// unwanted returns the snapshots that none of their PVCs needs. A group snapshot can only be deleted whole.
func (p *pass) unwanted() (all []*snapshot) {
	releases := map[*snapshot]int{}
	release := func(h history) {
		for _, s := range h {
			if releases[s]++; !s.isDeleting && releases[s] == len(s.origin.Value().members()) {
				all = append(all, s)
			}
		}
	}
	successors := map[types.NamespacedName]*scheduledPVC{}
	for key := range p.earlier {
		successors[types.NamespacedName{Namespace: key.namespace, Name: key.Name}] = nil
	}
	for _, s := range p.scheduled {
		if !p.isActive(s) {
			release(s.history.failed())
			continue
		}
		release(s.history.unwanted(s.policy, p.now()))
		name := types.NamespacedName{Namespace: s.namespace, Name: s.name}
		if _, isSuccessor := successors[name]; isSuccessor {
			successors[name] = s
		}
	}
	for key, h := range p.earlier {
		if successor := successors[types.NamespacedName{Namespace: key.namespace, Name: key.Name}]; successor != nil {
			release(h.superseded(key.pvcRef, successor, p.now()))
		} else {
			release(h.failed())
		}
	}
	return all
}

func (p *pass) deleteUnwanted(ctx context.Context) {
	var sources *restoreSources
	for _, s := range p.unwanted() {
		if p.failedRequests[s.uid].isRecent(p.now()) || ctx.Err() != nil {
			continue
		}
		if sources == nil {
			sources = p.readRestoreSources(ctx)
		}
		isSource, err := p.isRestoreSource(ctx, sources, s)
		if err == nil && !isSource {
			// It may have become ready since, or have lost its label.
			err = p.Dynamic.Resource(p.resource(s.isGroup())).Namespace(s.namespace()).Delete(ctx, s.name,
				metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &s.uid, ResourceVersion: &s.resourceVersion}})
			if err == nil {
				klog.V(2).InfoS("Deleted a scheduled snapshot", "snapshot", klog.KRef(s.namespace(), s.name), "ready", s.isReady)
				p.metrics.deleted.WithLabelValues(s.origin.Value().policy).Inc()
			}
		}
		p.noteResult(ctx, s, "delete", err)
	}
}

// addUIDs completes the records of new snapshots. It waits for the snapshot controller's first writes, which it would conflict with.
func (p *pass) addUIDs(ctx context.Context) {
	for _, s := range p.snapshots {
		if !s.hasStatus || s.hasUID || s.isDeleting || p.failedRequests[s.uid].isRecent(p.now()) || ctx.Err() != nil {
			continue
		}
		patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: s.resourceVersion, Annotations: s.record().annotations()}})
		if err == nil {
			_, err = p.Dynamic.Resource(p.resource(s.isGroup())).Namespace(s.namespace()).Patch(ctx, s.name, types.MergePatchType, patch, metav1.PatchOptions{})
		}
		p.noteResult(ctx, s, "annotate", err)
	}
}

func (p *pass) noteResult(ctx context.Context, s *snapshot, verb string, err error) {
	if err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		delete(p.failedRequests, s.uid)
	} else if ctx.Err() == nil {
		p.failedRequests[s.uid] = &failedRequest{p.now(), fmt.Errorf("cannot %s %s: %w", verb, s, err)}
		klog.ErrorS(p.failedRequests[s.uid].err, "Cannot apply retention", "namespace", s.namespace())
		p.metrics.failures.WithLabelValues(s.origin.Value().policy, string(retentionFailed)).Inc()
	}
}
