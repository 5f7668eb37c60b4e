package informer

import (
	"slices"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	clientfeatures "k8s.io/client-go/features"
	clientfeaturestesting "k8s.io/client-go/features/testing"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

func TestViewsShareOneWatchAndKeepTheirOwnFields(t *testing.T) {
	clientfeaturestesting.SetFeatureDuringTest(t, clientfeatures.WatchListClient, false)
	synctest.Test(t, func(t *testing.T) {
		kube, changes := fake.NewSimpleClientset(), watch.NewFake()
		kube.PrependWatchReactor("nodes", clienttesting.DefaultWatchReactor(changes, nil))
		nodes := NewShared(kube.CoreV1().Nodes(), &corev1.Node{})
		names, labels := NewView(nodes, (*corev1.Node).GetName), NewView(nodes, func(n *corev1.Node) int { return len(n.Labels) })
		if !Start(t.Context(), names) || !Start(t.Context(), labels) {
			t.Fatal("the views did not start")
		}
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{"b": "c"}}}
		changes.Add(node)
		synctest.Wait()
		if name, count := slices.Collect(names.All()), slices.Collect(labels.All()); len(name) != 1 || *name[0] != "a" || *count[0] != 1 {
			t.Errorf("got %v and %v", name, count)
		}
		changes.Modify(node)
		synctest.Wait()
		changes.Delete(node)
		synctest.Wait()
		if names.Changes() != 3 || len(kube.Actions()) != 2 {
			t.Errorf("there were %d changes, and the requests %v", names.Changes(), kube.Actions())
		}
	})
}
