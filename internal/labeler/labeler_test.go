package labeler

import (
	"context"
	"errors"
	"maps"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/zonal-csi/zonal/internal/kube"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// fake is Kubernetes and EC2. A Node's provider id is its instance's id, and vol-pv is the only PV's volume.
type fake struct {
	t        *testing.T
	observer kube.NodeObserver

	mu                    sync.Mutex
	nodes                 map[string]kube.Node
	instances             map[cloud.InstanceID]cloud.InstanceAttachments
	listErr, patchErr     error
	reads, lists, patches int
}

func (f *fake) WatchNodes(_ context.Context, observer kube.NodeObserver) { f.observer = observer }

func (f *fake) PVVolumes(context.Context, string) (sets.Set[cloud.VolumeID], error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lists++
	return sets.New[cloud.VolumeID]("vol-pv"), f.listErr
}

func (f *fake) LabelNode(_ context.Context, name string, labels map[string]string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.patchErr == nil {
		f.patches++
		f.nodes[name] = kube.Node{Name: name, ProviderID: f.nodes[name].ProviderID, Labels: labels}
		f.observer.Update(f.nodes[name])
	}
	return f.patchErr
}

func (f *fake) attachments(_ context.Context, _ string, id cloud.InstanceID) (cloud.InstanceAttachments, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reads++
	if found, exists := f.instances[id]; exists {
		return found, nil
	}
	return cloud.InstanceAttachments{}, cloud.ErrNotFound
}

// after makes a change, and lets time pass.
func (f *fake) after(period time.Duration, change func()) {
	f.mu.Lock()
	change()
	f.mu.Unlock()
	time.Sleep(period)
	synctest.Wait()
}

func (f *fake) put(node kube.Node) {
	f.after(0, func() {
		f.nodes[node.Name] = node
		f.observer.Update(node)
	})
}

func (f *fake) expect(name string, want map[string]string, patches int) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if got := f.nodes[name].Labels; !maps.Equal(got, want) || f.patches != patches {
		f.t.Fatalf("%s has %v after %d patches, want %v after %d", name, got, f.patches, want, patches)
	}
}

// running starts a labeler on the Node a, which has no labels, and on b, whose labels are right.
func running(t *testing.T, test func(f *fake)) {
	synctest.Test(t, func(t *testing.T) {
		a, b := kube.Node{Name: "a", ProviderID: "i-a"}, kube.Node{Name: "b", ProviderID: "i-b", Labels: Counts{1, 0}.labels()}
		f := &fake{t: t, nodes: map[string]kube.Node{"a": a, "b": b}, instances: map[cloud.InstanceID]cloud.InstanceAttachments{
			"i-a": {Interfaces: 3, Volumes: []cloud.VolumeID{"vol-data", "vol-pv"}}, "i-b": {Interfaces: 1, Volumes: []cloud.VolumeID{"vol-pv"}},
		}}
		go Labeler{Cluster: f, Attachments: f.attachments, Identify: func(node kube.Node) (cloud.Instance, error) {
			if node.ProviderID == "" {
				return cloud.Instance{}, errors.New("no provider id")
			}
			return cloud.Instance{ID: cloud.InstanceID(node.ProviderID)}, nil
		}}.Run(t.Context())
		synctest.Wait()
		f.after(time.Second, func() { f.observer.Replace([]kube.Node{a, b}) })
		test(f)
	})
}

func TestNodesAreLabeledAtStartAndHourlyOnlyIfTheyDiffer(t *testing.T) {
	running(t, func(f *fake) {
		f.expect("a", map[string]string{"ebs.csi.aws.com/enis-count": "3", "ebs.csi.aws.com/non-csi-ebs-volumes-count": "1"}, 1)
		f.put(f.nodes["a"])
		f.after(59*time.Minute, func() { f.instances["i-b"] = cloud.InstanceAttachments{Interfaces: 2} })
		if f.reads != 2 || f.lists != 1 {
			f.t.Fatalf("got %d reads of instances and %d lists of PVs", f.reads, f.lists)
		}
		f.after(time.Minute, func() {})
		f.expect("b", Counts{2, 0}.labels(), 2)
	})
}

func TestNodeIsLabeledAtOnceWhenItsInstanceIsNewOrItsLabelsAreLost(t *testing.T) {
	running(t, func(f *fake) {
		f.put(kube.Node{Name: "c"})
		f.expect("c", nil, 1)
		f.put(kube.Node{Name: "c", ProviderID: "i-b"})
		f.expect("c", Counts{1, 0}.labels(), 2)
		f.put(kube.Node{Name: "c", ProviderID: "i-a", Labels: Counts{1, 0}.labels()})
		f.expect("c", Counts{3, 1}.labels(), 3)
		f.put(kube.Node{Name: "c", ProviderID: "i-a", Labels: map[string]string{InterfacesLabel: "3", VolumesLabel: "many"}})
		f.expect("c", Counts{3, 1}.labels(), 4)
	})
}

func TestEachFailureIsRetriedAndWritesNoGuess(t *testing.T) {
	running(t, func(f *fake) {
		f.listErr = errors.New("cannot list")
		f.put(kube.Node{Name: "c", ProviderID: "i-c"})
		f.after(time.Second, func() { f.instances["i-c"] = f.instances["i-a"] })
		f.after(5*time.Second, func() { f.listErr, f.patchErr = nil, errors.New("cannot patch") })
		f.expect("c", nil, 1)
		f.after(10*time.Second, func() { f.patchErr = nil })
		f.expect("c", Counts{3, 1}.labels(), 2)
	})
}

func TestDeletedAndHyperPodNodesAreLeftAlone(t *testing.T) {
	running(t, func(f *fake) {
		f.put(kube.Node{Name: "unknown", ProviderID: "i-unknown"})
		f.after(0, func() {
			f.observer.Replace([]kube.Node{f.nodes["b"], {Name: "h", ProviderID: "hyperpod-abc-i-0123456789abcdef0"}})
			f.observer.Delete("b")
			f.reads = 0
		})
		if f.after(2*time.Hour, func() {}); f.reads > 0 {
			f.t.Fatalf("got %d reads", f.reads)
		}
	})
}
