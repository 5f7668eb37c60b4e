package informer

import (
	"context"
	"errors"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// twoPages cannot stream a list, and its first continue token has expired.
type twoPages struct{ expired bool }

func (c *twoPages) List(_ context.Context, options metav1.ListOptions) (*corev1.NodeList, error) {
	switch {
	case options.Continue == "":
		return &corev1.NodeList{ListMeta: metav1.ListMeta{Continue: "b"}, Items: []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "a"}}}}, nil
	case !c.expired:
		c.expired = true
		return nil, apierrors.NewResourceExpired("the continue token is too old")
	}
	return &corev1.NodeList{Items: []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "b"}}}}, nil
}

func (*twoPages) Watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if options.SendInitialEvents != nil {
		return nil, errors.New("sendInitialEvents is forbidden")
	}
	return watch.NewFake(), nil
}

func TestExpiredListLosesNoObject(t *testing.T) {
	nodes := New(&twoPages{}, "", &corev1.Node{}, func(n *corev1.Node) string { return n.Name })
	if !Start(t.Context(), nodes) {
		t.Fatal("not started")
	}
	var names []string
	for name := range nodes.All() {
		names = append(names, *name)
	}
	if slices.Sort(names); !slices.Equal(names, []string{"a", "b"}) {
		t.Errorf("the cache has %q", names)
	}
}
