// Package movefake is a fake API server for VolumeMoves, with a manager that a test scripts.
package movefake

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// Server adds UIDs and generations to client-go's fake.
type Server struct {
	*dynamicfake.FakeDynamicClient

	// Manager, if set, writes a move's status each time that the move is read by name, until it has ended.
	Manager func(*v1alpha1.VolumeMove)

	t       *testing.T
	created []types.NamespacedName
}

func resource() schema.GroupVersionResource {
	return v1alpha1.GroupVersion().WithResource("volumemoves")
}

// New returns a server with no VolumeMove and no manager.
func New(t *testing.T) *Server {
	s := &Server{t: t, FakeDynamicClient: dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(),
		map[schema.GroupVersionResource]string{resource(): "VolumeMoveList"})}
	s.PrependReactor("create", "volumemoves", func(a clienttesting.Action) (bool, runtime.Object, error) {
		m := s.decode(a.(clienttesting.CreateAction).GetObject())
		s.Add(m)
		return true, s.encode(m), nil
	})
	s.PrependReactor("patch", "volumemoves", func(a clienttesting.Action) (bool, runtime.Object, error) {
		_, object, err := clienttesting.ObjectReaction(s.Tracker())(a)
		if err != nil {
			return true, nil, err
		}
		m := s.decode(object)
		m.Generation++
		return true, s.encode(m), s.Tracker().Update(resource(), s.encode(m), m.Namespace)
	})
	s.PrependReactor("get", "volumemoves", func(a clienttesting.Action) (bool, runtime.Object, error) {
		object, err := s.Tracker().Get(resource(), a.GetNamespace(), a.(clienttesting.GetAction).GetName())
		if err == nil {
			err = s.reconcile(s.decode(object))
		}
		return err != nil, nil, err
	})
	return s
}

func (s *Server) reconcile(m *v1alpha1.VolumeMove) error {
	phase := m.Status.Phase
	if s.Manager == nil || phase == v1alpha1.MoveSucceeded || phase == v1alpha1.MoveCancelled ||
		phase == v1alpha1.MoveFailed && m.Status.ObservedGeneration == m.Generation {
		return nil
	}
	m.Status.ObservedGeneration = m.Generation
	s.Manager(m)
	return s.Tracker().Update(resource(), s.encode(m), m.Namespace)
}

// Add stores a move. Its status, if it has one, is for its spec.
func (s *Server) Add(m *v1alpha1.VolumeMove) {
	s.created = append(s.created, types.NamespacedName{Namespace: m.Namespace, Name: m.Name})
	m.SetGroupVersionKind(v1alpha1.GroupVersion().WithKind("VolumeMove"))
	m.UID, m.Generation, m.CreationTimestamp = types.UID(fmt.Sprint(len(s.created))), 1, metav1.Unix(int64(len(s.created)), 0)
	if m.Status.Phase != "" {
		m.Status.ObservedGeneration = 1
	}
	testutil.NoError(s.t, s.Tracker().Create(resource(), s.encode(m), m.Namespace))
}

// Delete removes a move at once.
func (s *Server) Delete(m *v1alpha1.VolumeMove) {
	testutil.NoError(s.t, s.Tracker().Delete(resource(), m.Namespace, m.Name))
}

// Moves returns the moves that exist, oldest first.
func (s *Server) Moves() (moves []*v1alpha1.VolumeMove) {
	for _, key := range s.created {
		if object, err := s.Tracker().Get(resource(), key.Namespace, key.Name); err == nil {
			moves = append(moves, s.decode(object))
		}
	}
	return moves
}

func (s *Server) decode(object runtime.Object) *v1alpha1.VolumeMove {
	m := &v1alpha1.VolumeMove{}
	testutil.NoError(s.t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.(*unstructured.Unstructured).Object, m))
	return m
}

func (s *Server) encode(m *v1alpha1.VolumeMove) *unstructured.Unstructured {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(m)
	testutil.NoError(s.t, err)
	return &unstructured.Unstructured{Object: fields}
}
