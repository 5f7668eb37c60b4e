package move

import (
	"context"
	"errors"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	engine "github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/plugin/volumemove"
	"github.com/zonal-csi/zonal/internal/testutil/movefake"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// shell runs command lines against fake VolumeMoves, on a fake clock.
type shell struct {
	*testing.T
	*movefake.Server
	kube *fake.Clientset
}

func inShell(t *testing.T, name string, test func(shell)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := shell{t, movefake.New(t), fake.NewSimpleClientset()}
			s.Manager = obedient
			// The user may read nothing but VolumeMoves.
			s.kube.PrependReactor("list", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
				return true, nil, apierrors.NewForbidden(action.GetResource().GroupResource(), "", errors.New("no role"))
			})
			test(s)
		})
	})
}

// obedient is a manager that does at once what the spec says.
func obedient(m *v1alpha1.VolumeMove) {
	switch {
	case m.Spec.Cancelled:
		m.Status.Phase, m.Status.Moved = v1alpha1.MoveCancelled, "1/3"
	case m.Spec.Paused:
		m.Status.Phase = v1alpha1.MovePaused
	default:
		m.Status.Phase, m.Status.Message = v1alpha1.MoveSucceeded, "Every replica has moved."
	}
}

func busy(m *v1alpha1.VolumeMove) { m.Status.Phase = v1alpha1.MoveRunning }

func (s shell) runIn(ctx context.Context, line string) (string, error) {
	var out strings.Builder
	cmd := newCommand(&plugin.Env{IOStreams: genericiooptions.IOStreams{Out: &out}}, func() (*plugin.Cluster, error) {
		return &plugin.Cluster{Kube: s.kube, Dynamic: s.Server, Namespace: "db"}, nil
	})
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetArgs(strings.Fields(line))
	err := cmd.ExecuteContext(ctx)
	return out.String(), err
}

func (s shell) succeeds(line, want string) string {
	s.Helper()
	out, err := s.runIn(s.Context(), line)
	if err != nil || !strings.Contains(out, want) {
		s.Errorf("move %s: %v, with the output\n%s\nwant %q", line, err, out, want)
	}
	return out
}

func (s shell) fails(line, want string) string {
	s.Helper()
	out, err := s.runIn(s.Context(), line)
	if err == nil || !strings.Contains(err.Error(), want) {
		s.Errorf("move %s: %v, want the error %q", line, err, want)
	}
	return out
}

func (s shell) has(specs ...v1alpha1.VolumeMoveSpec) {
	s.Helper()
	var got []v1alpha1.VolumeMoveSpec
	for _, m := range s.Moves() {
		got = append(got, m.Spec)
	}
	if !reflect.DeepEqual(got, specs) {
		s.Errorf("the VolumeMoves are\n%+v, want\n%+v", got, specs)
	}
}

func (s shell) existing(phase v1alpha1.MovePhase, spec v1alpha1.VolumeMoveSpec) {
	s.Add(&v1alpha1.VolumeMove{
		ObjectMeta: metav1.ObjectMeta{Namespace: "db", Name: "m"}, Spec: spec,
		Status: v1alpha1.VolumeMoveStatus{Phase: phase, Message: "no capacity"},
	})
}

func (s shell) halfMoved(spec v1alpha1.VolumeMoveSpec) {
	s.Add(&v1alpha1.VolumeMove{
		ObjectMeta: metav1.ObjectMeta{Namespace: "db", Name: "half"}, Spec: spec,
		Status: v1alpha1.VolumeMoveStatus{Phase: v1alpha1.MoveFailed, Replicas: []v1alpha1.ReplicaMove{{Name: "pg-1", Phase: v1alpha1.ReplicaMoved}}},
	})
}

func pgTo(zone string, ordinals ...int32) v1alpha1.VolumeMoveSpec {
	return v1alpha1.VolumeMoveSpec{Source: v1alpha1.MoveSource{Kind: v1alpha1.MoveStatefulSet, Name: "pg", Ordinals: ordinals}, Zone: zone}
}

func TestFlagsBecomeTheSpec(t *testing.T) {
	inShell(t, "of a StatefulSet", func(s shell) {
		s.succeeds("sts/pg --to-zone US-West-2C --to-class enc --ordinals 2,0 --keep-old-for 12H --progress-deadline 30m --from-latest-snapshot --ignore-nodes --fs-type XFS",
			"replicas 2, 0 of statefulset/pg to us-west-2c and StorageClass enc, from the latest snapshots")
		want := pgTo("us-west-2c", 2, 0)
		want.StorageClassName, want.KeepOldVolumesFor, want.ProgressDeadlineSeconds = "enc", "12h", 1800
		want.FromLatestSnapshot, want.IgnoreNodes, want.FSType = true, true, "xfs"
		s.has(want)
	})
	inShell(t, "of a PVC", func(s shell) {
		s.succeeds("pvc/data --evict --to-class enc", "succeeded")
		s.has(v1alpha1.VolumeMoveSpec{Source: v1alpha1.MoveSource{Kind: v1alpha1.MovePVC, Name: "data"}, StorageClassName: "enc"})
	})
	inShell(t, "with a long name", func(s shell) {
		s.succeeds("deploy/"+strings.Repeat("a.", 100)+"b --to-zone c", "succeeded")
		if name := s.Moves()[0].Name; !regexp.MustCompile(`^(a\.){28}a-\w{5}$`).MatchString(name) {
			s.Errorf("the name is %s", name)
		}
	})
}

func TestAFlagOfAnotherFormIsAnError(t *testing.T) {
	for line, want := range map[string]string{
		"sts/pg --to-zone c --prepare":             "--prepare is for one PVC",
		"data --evict --rollback":                  "--rollback is for one PVC",
		"data --to-zone c --keep-old-for 1d":       "--keep-old-for needs zonal-manager: add --evict",
		"deploy/web --to-zone c --ordinals 0":      "--ordinals goes with a StatefulSet",
		"volumemove/m --ordinals 0":                "--ordinals goes with a StatefulSet",
		"sts/pg --to-zone c --dry-run --detach":    "only one of --dry-run and --detach",
		"sts/pg --pause --cancel":                  "only one of --pause and --cancel",
		"sts/pg --cancel --to-zone c":              "only one of --cancel and --to-zone",
		"sts/pg --to-zone c --keep-old-for 1w":     "such as 7d",
		"sts/pg --to-zone c --progress-deadline 0": "at least 1s",
		"sts/pg --to-zone c --fs-type zfs":         "valid: ext3, ext4, xfs",
		"sts/pg":                                   "to start one, give --to-zone",
		"sts/pg --cancel":                          "namespace db has no VolumeMove for statefulset/pg",
		"volumemove/m":                             "namespace db has no VolumeMove m",
	} {
		inShell(t, line, func(s shell) {
			s.fails(line, want)
			s.has()
		})
	}
}

func TestProgressIsOneLineForEachChange(t *testing.T) {
	inShell(t, "", func(s shell) {
		began := metav1.Now()
		snapshot := func(percent int32) v1alpha1.ReplicaMove {
			return v1alpha1.ReplicaMove{
				Phase: v1alpha1.ReplicaPreparing, Step: "Take a first snapshot", Message: "waiting for EC2", SnapshotPercent: &percent,
				Warnings: []string{"a tag is lost"},
			}
		}
		states := []v1alpha1.ReplicaMove{
			snapshot(0), snapshot(0), snapshot(42), snapshot(42),
			{Phase: v1alpha1.ReplicaMoving, Step: "Evict", Message: "waiting for pod pg-0 to stop"},
			{Phase: v1alpha1.ReplicaMoved, StopTime: &began, CompletionTime: new(metav1.NewTime(began.Add(14 * time.Second)))},
		}
		s.existing("", pgTo("c"))
		s.Manager = func(m *v1alpha1.VolumeMove) {
			states[0].Name, states[0].RecoveryPoint = "pg-0", new(metav1.NewTime(began.Add(-5*time.Hour)))
			m.Status.Phase, m.Status.Message = v1alpha1.MoveRunning, "pg-0: waiting"
			m.Status.Replicas = []v1alpha1.ReplicaMove{states[0], {Name: "pg-1", Phase: v1alpha1.ReplicaUnchanged}}
			if states = states[1:]; len(states) == 0 {
				obedient(m)
			}
		}
		got := regexp.MustCompile(`(?m)^\d\d:\d\d:\d\d `).ReplaceAllString(s.succeeds("sts/pg", ""), "T ")
		want := `Following VolumeMove m: statefulset/pg to c.
T pg-0: warning: a tag is lost
T pg-0: Take a first snapshot
T pg-0:   waiting for EC2 (0%)
T pg-1: needs no move
T pg-0:   waiting for EC2 (42%)
T pg-0: Evict
T pg-0:   waiting for pod pg-0 to stop
T pg-0: moved, 14s after its pod was stopped, without the writes since 1999-12-31T19:00:00Z
VolumeMove m succeeded. Every replica has moved.
The old volumes of pg-0 are kept until you delete them, since they have the writes that were lost.
`
		if got != want {
			s.Errorf("the output is\n%s\nwant\n%s", got, want)
		}
	})
}

func TestTheCommandAttachesToAnUnfinishedMove(t *testing.T) {
	inShell(t, "the same", func(s shell) {
		s.existing(v1alpha1.MoveRunning, pgTo("c", 2, 0))
		s.succeeds("sts/pg --to-zone c --ordinals 0,2", "Following VolumeMove m")
		s.has(pgTo("c", 2, 0))
	})
	inShell(t, "retargeted", func(s shell) {
		s.existing(v1alpha1.MoveRunning, pgTo("c"))
		s.succeeds("sts/pg --to-zone b", "Changed VolumeMove m: statefulset/pg to b")
		s.has(pgTo("b"))
	})
	for line, zone := range map[string]string{"sts/pg --to-zone c": "c", "volumemove/m --resume": "c", "volumemove/m --to-zone b": "b"} {
		inShell(t, "retried with "+line, func(s shell) {
			s.existing(v1alpha1.MoveFailed, pgTo("c"))
			s.fails("sts/pg", "VolumeMove m failed: no capacity\nRetry it, or add another --to-zone, with: kubectl zonal move volumemove/m -n db --resume")
			s.succeeds(line, "Retrying VolumeMove m")
			s.has(pgTo(zone))
		})
	}
	inShell(t, "but not to one that has ended", func(s shell) {
		s.existing(v1alpha1.MoveSucceeded, pgTo("c"))
		s.succeeds("sts/pg", "VolumeMove m succeeded")
		s.fails("volumemove/m --to-zone b", "has ended as Succeeded")
		s.succeeds("sts/pg --to-zone b", "Created VolumeMove pg-")
		s.has(pgTo("c"), pgTo("b"))
	})
	inShell(t, "nor to one of other replicas", func(s shell) {
		s.existing(v1alpha1.MoveRunning, pgTo("c", 0))
		s.fails("sts/pg --to-zone b", "VolumeMove m is moving replica 0 of statefulset/pg to c")
		s.has(pgTo("c", 0))
	})
	inShell(t, "and inherits no loss of writes", func(s shell) {
		lossy := pgTo("c")
		lossy.FromLatestSnapshot = true
		s.halfMoved(lossy)
		s.fails("sts/pg --to-zone c", "Add --from-latest-snapshot=true to keep that, or --from-latest-snapshot=false to drop it")
		s.succeeds("sts/pg --to-zone c --from-latest-snapshot=false", "Retrying")
		s.has(pgTo("c"))
	})
	inShell(t, "and no zone", func(s shell) {
		s.halfMoved(pgTo("c"))
		s.fails("sts/pg --to-class enc", `Add --to-zone=c to keep that, or --to-zone="" to drop it`)
		s.succeeds("sts/pg --to-class enc --to-zone=", "statefulset/pg to StorageClass enc.")
	})
}

func TestAMoveIsPausedResumedAndCancelled(t *testing.T) {
	inShell(t, "paused", func(s shell) {
		s.existing(v1alpha1.MoveRunning, pgTo("c"))
		s.succeeds("sts/pg --pause", "paused. Resume it with: kubectl zonal move volumemove/m -n db --resume")
		s.fails("sts/pg --timeout 1h", "--timeout has passed")
		s.succeeds("volumemove/m --resume", "succeeded")
		s.has(pgTo("c"))
	})
	inShell(t, "cancelled", func(s shell) {
		s.existing(v1alpha1.MoveRunning, pgTo("c"))
		s.succeeds("sts/pg --cancel", "was cancelled, with 1/3 replicas moved")
		s.fails("sts/pg", "was cancelled")
	})
	inShell(t, "cancelled too late", func(s shell) {
		s.existing(v1alpha1.MoveRunning, pgTo("c"))
		s.Manager = func(m *v1alpha1.VolumeMove) { m.Status.Phase = v1alpha1.MoveSucceeded }
		s.fails("sts/pg --cancel", "succeeded before it could be cancelled")
	})
	inShell(t, "deleted", func(s shell) {
		s.Manager = busy
		time.AfterFunc(time.Hour, func() { s.Delete(s.Moves()[0]) })
		s.fails("sts/pg --to-zone c", "was deleted, which cancels it")
	})
}

func TestTheMoveOutlivesTheCommand(t *testing.T) {
	inShell(t, "interrupted", func(s shell) {
		s.Manager = busy
		ctx, cancel := context.WithCancel(s.Context())
		time.AfterFunc(time.Minute, cancel)
		if _, err := s.runIn(ctx, "sts/pg --to-zone c"); err == nil || !strings.Contains(err.Error(), "The move goes on") {
			s.Errorf("the error is %v", err)
		}
		s.has(pgTo("c"))
	})
	inShell(t, "detached", func(s shell) {
		s.Manager = busy
		s.succeeds("sts/pg --to-zone c --detach", "The move goes on")
	})
	inShell(t, "detached, but refused", func(s shell) {
		s.Manager = func(m *v1alpha1.VolumeMove) { m.Status.Phase, m.Status.Message = v1alpha1.MoveFailed, "a bare pod" }
		s.fails("pod/app --to-zone c --detach", "failed: a bare pod")
	})
}

func (s shell) answer(verb string, err func() error) {
	s.PrependReactor(verb, "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		err := err()
		return err != nil, nil, err
	})
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	forbidden := func() error { return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no role")) }
	inShell(t, "the CRD", func(s shell) {
		s.answer("list", func() error { return apierrors.NewNotFound(schema.GroupResource{}, "") })
		s.fails("sts/pg --to-zone c", "the VolumeMove CRD is not installed")
	})
	inShell(t, "the CRD, and so the role", func(s shell) {
		s.answer("list", forbidden)
		s.fails("sts/pg --to-zone c", "the VolumeMove CRD is not installed")
	})
	inShell(t, "the role alone", func(s shell) {
		s.kube.Resources = []*metav1.APIResourceList{{GroupVersion: v1alpha1.GroupVersion().String(), APIResources: []metav1.APIResource{{Name: "volumemoves"}}}}
		s.answer("list", forbidden)
		s.fails("sts/pg --to-zone c", "no role")
	})
	inShell(t, "the manager", func(s shell) {
		s.Manager = nil
		if out := s.fails("sts/pg --to-zone c --timeout 6s", "--timeout"); !strings.Contains(out, "zonal-manager has not answered") {
			s.Errorf("the output is\n%s", out)
		}
		s.fails("deploy/web --to-zone c", "was deleted again")
		s.fails("sts/pg", "zonal-manager is not running")
		s.has(pgTo("c"))
	})
	inShell(t, "the API server, for a while", func(s shell) {
		back := time.Now().Add(90 * time.Second)
		s.answer("get", func() error {
			if time.Now().Before(back) {
				return errors.New("connection refused")
			}
			return nil
		})
		s.fails("sts/pg --to-zone c", "connection refused\nThe move goes on")
		s.succeeds("sts/pg", "succeeded")
	})
}

func TestADryRunShowsEveryReplica(t *testing.T) {
	inShell(t, "", func(s shell) {
		var out strings.Builder
		c := managed{
			client: volumemove.Client{Dynamic: s.Server}, out: &out, source: pgTo("c").Source, dryRun: true,
			apply:       func(spec *v1alpha1.VolumeMoveSpec) { spec.Zone = "c" },
			checkSource: func(context.Context) error { return nil },
			planner: func(context.Context) (volumemove.Planner, error) {
				return func(context.Context, string, v1alpha1.VolumeMoveSpec) ([]volumemove.Plan, error) {
					return []volumemove.Plan{
						{Replica: engine.Replica{Name: "pg-2"}, Refusal: errors.New("no node fits")},
						{Replica: engine.Replica{Name: "pg-1"}},
						{Replica: engine.Replica{Name: "pg-0"}, Summary: []string{"From a"}, Warnings: []string{"a tag is lost"}, Steps: []string{"Snapshot", "Restore"}},
					}, nil
				}, nil
			},
		}
		err := c.run(s.Context())
		want := `Would move statefulset/pg to c, one replica at a time.
pg-2:
  Refused: no node fits
pg-1:
  It needs no move.
pg-0:
  From a
  Warning: a tag is lost
  [1/2] Snapshot
  [2/2] Restore
This was a dry run: nothing was changed.
`
		if out.String() != want || err == nil || !strings.HasSuffix(err.Error(), "because of pg-2") {
			s.Errorf("%v, with the output\n%s", err, &out)
		}
		s.has()
	})
}

func TestAMistypedSourceCreatesNoMove(t *testing.T) {
	for line, want := range map[string]string{
		"sts/pgg":      "namespace db has no StatefulSet pgg: did you mean sts/pg?",
		"deploy/pg":    "did you mean sts/pg?",
		"deploy/web":   "namespace db has no Deployment web",
		"pg":           "has no PersistentVolumeClaim pg: did you mean sts/pg?",
		"pg-0":         "did you mean pod/pg-0?",
		"dtaa --evict": "did you mean pvc/data?",
	} {
		inShell(t, line, func(s shell) {
			s.kube = fake.NewSimpleClientset(newPVC("data", "old"),
				&appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "db", Name: "pg"}}, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "db", Name: "pg-0"}})
			s.fails(line+" --to-zone c", want)
			s.has()
			s.succeeds("sts/pg --to-zone c", "succeeded")
		})
	}
}

func TestANamespacesAdminIsToldWhatWorks(t *testing.T) {
	inShell(t, "", func(s shell) {
		s.fails("data --drop-old", "is for a cluster's administrator. The manager deletes")
		s.fails("data --to-zone c", "run: kubectl zonal move data -n db --evict --to-zone c")
	})
}

func TestAFailedMoveThatMovedNothingBindsNoLaterCommand(t *testing.T) {
	inShell(t, "", func(s shell) {
		refused, want := pgTo("typo"), pgTo("")
		refused.FromLatestSnapshot, want.StorageClassName = true, "enc"
		s.existing(v1alpha1.MoveFailed, refused)
		s.succeeds("sts/pg --to-class enc", "Retrying")
		s.has(want)
	})
}

func TestTheLastLinesSayWhatIsLeft(t *testing.T) {
	inShell(t, "another move", func(s shell) {
		s.halfMoved(pgTo("b", 1))
		s.existing(v1alpha1.MoveRunning, pgTo("c"))
		s.succeeds("sts/pg --cancel", "is also unfinished. Cancel it with: kubectl zonal move volumemove/half -n db --cancel")
		s.succeeds("sts/pg --cancel", "VolumeMove half was cancelled")
	})
	inShell(t, "a warning", func(s shell) {
		s.existing(v1alpha1.MoveRunning, pgTo("c"))
		s.Manager = func(m *v1alpha1.VolumeMove) {
			obedient(m)
			m.Status.Replicas = []v1alpha1.ReplicaMove{{Name: "pg-0", Phase: v1alpha1.ReplicaMoved, Warnings: []string{"it was too late"}}}
		}
		s.succeeds("sts/pg --cancel", "pg-0: warning: it was too late")
	})
	inShell(t, "old volumes, but not of a move that ended earlier", func(s shell) {
		ended := metav1.Now()
		s.Manager = func(m *v1alpha1.VolumeMove) {
			obedient(m)
			m.Status.Replicas = []v1alpha1.ReplicaMove{{Name: "pg-0", Phase: v1alpha1.ReplicaMoved}}
			m.Status.Conditions = []metav1.Condition{{Type: v1alpha1.Complete, LastTransitionTime: ended}}
		}
		s.succeeds("sts/pg --to-zone c --keep-old-for 1s", "kept for at least 1s, and until a pod has mounted the new ones")
		time.Sleep(5 * time.Hour)
		if out := s.succeeds("sts/pg", "succeeded 5h ago, at 2000-01-01T00:00:00Z"); strings.Contains(out, "are kept") || strings.Contains(out, "Every replica") {
			s.Errorf("the output is\n%s", out)
		}
	})
}
