//go:build upgrade

package e2e

import (
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// An upgradePath is how one way of installing changes the version. Both functions wait for the rollout.
type upgradePath struct {
	upgrade, rollBack func()
	// The earlier plugin takes this many steps of a move that the current one finishes, and of one that it rolls back.
	finishAfter, rollBackAfter int
}

// A use of the driver starts under the earlier release, and goes on under the current one once awaitUpgrade returns.
type use func(t *testing.T, awaitUpgrade func())

// upgradeAndRollBack starts from the earlier release and ends on it. It returns the scenario of a pod that has written throughout.
func (s *scenario) upgradeAndRollBack(path upgradePath) (writer *scenario) {
	s.expectImage(earlierImage)
	s.expectVersion(earlierTag)
	writer = begin(s.T)
	writer.apply("online-expansion")

	s.acrossUpgrade(func() {
		writer.awaitRunning("app")
		path.upgrade()
		s.expectImage(currentImage)
		writer.expectUnbrokenWrites()
	}, map[string]use{
		"filesystem":       useFilesystem,
		"raw block":        useRawBlock,
		"snapshot":         useSnapshot,
		"finished move":    finishMove(path.finishAfter),
		"rolled back move": rollBackMove(path.rollBackAfter),
	})
	guest := writer.hostGuest("guest")
	written := writer.writeProof(guest.Name)

	path.rollBack()
	s.expectImage(earlierImage)
	writer.expectUnbrokenWrites()
	// The earlier release unstages, stages and deletes a volume that the current one created and formatted.
	writer.stop(guest)
	writer.awaitAvailable(writer.volumeID(guest.Name))
	writer.start(newPod(guest.Name, guest.Name, nil))
	guest = writer.awaitRunning(guest.Name)
	writer.checkProof(guest.Name, written)
	writer.dismiss(guest)()
	return writer
}

// acrossUpgrade runs the uses in parallel, as subtests, and upgrades once each of them waits for it.
func (s *scenario) acrossUpgrade(upgrade func(), uses map[string]use) {
	var preparing, running sync.WaitGroup
	ended, upgraded := make(chan struct{}), false
	for name, run := range uses {
		preparing.Add(1)
		prepared := sync.OnceFunc(preparing.Done)
		running.Go(func() {
			defer prepared()
			s.Run(name, func(t *testing.T) {
				run(t, func() {
					prepared()
					if <-ended; !upgraded {
						t.Fatal("the upgrade failed")
					}
				})
			})
		})
	}
	defer running.Wait()
	defer close(ended)
	preparing.Wait()
	upgrade()
	upgraded = true
}

func useFilesystem(t *testing.T, awaitUpgrade func()) {
	s := begin(t)
	first, second := s.neighbours()
	s.apply("online-expansion", "restartPolicy:", fmt.Sprintf("nodeSelector: {%s: %s}\n  restartPolicy:", corev1.LabelHostname, first))
	pod := s.awaitRunning("app")
	written := s.writeProof("app")

	awaitUpgrade()
	s.askForTwoGiB("data")
	s.awaitTwoGiB("app", "data")
	s.expectUnbrokenWrites()
	lines := s.number("app", "wc -l </data/count")
	s.stop(pod)
	s.start(newPod("reader", "data", s.onNode(second)))
	s.awaitRunning("reader")
	s.checkProof("reader", written)
	s.expectOutput("reader", fmt.Sprintf("head -n %d /data/count | awk '$1 == NR' | wc -l", lines), fmt.Sprint(lines))
}

func useRawBlock(t *testing.T, awaitUpgrade func()) {
	s := begin(t)
	s.apply("raw-block")
	pod, text := s.awaitRunning("app"), rand.Text()
	s.shell("app", "printf "+text+" | dd of=/dev/data conv=fsync")

	awaitUpgrade()
	s.stop(pod)
	s.awaitAvailable(s.volumeID("data"))
	s.start(newBlockPod("reader", "data"))
	s.awaitRunning("reader")
	s.expectOutput("reader", fmt.Sprintf("head -c %d /dev/data", len(text)), text)
}

func useSnapshot(t *testing.T, awaitUpgrade func()) {
	s := begin(t)
	s.apply("snapshot/source.yaml")
	s.awaitRunning("app")
	written := s.writeProof("app")
	s.apply("snapshot/snapshot.yaml")
	s.awaitSnapshotReady("backup")

	awaitUpgrade()
	later := s.writeProof("app")
	s.apply("snapshot/restore.yaml")
	s.apply("snapshot/snapshot.yaml", "name: backup", "name: later")
	s.awaitRunning("restored")
	s.checkProof("restored", written)
	s.checkNoProof("restored", later)
	s.awaitSnapshotReady("later")
	s.awaitSnapshots("data", 2)
	s.mustKubectl("delete", "--namespace="+s.namespace, "volumesnapshots", "backup", "later")
	s.awaitSnapshots("data", 0)
}

// interruptEarlierMove has the earlier plugin take some steps, and kills it at the first write that follows.
func interruptEarlierMove(t *testing.T, steps int) *move {
	t.Helper()
	m := beginMove(t)
	m.scale(0)
	m.pluginFrom = *earlierRelease
	m.pluginForSteps(steps, "move", movedPVC, "--to-zone", m.to)
	write, output := m.pluginUntilWrite("move", movedPVC, "--to-zone", m.to)
	if write == "" {
		t.Fatalf("the move had no write left:\n%s", output)
	}
	t.Logf("the earlier plugin was killed after %d steps and %s", steps, write)
	m.pluginFrom = repository
	return m
}

// resume runs the command again, as it advises, if it takes a controller on a busy host for one on a dead node.
func (m *move) resume(flags ...string) {
	m.Helper()
	m.await(fmt.Sprint("a controller to answer move ", flags), func() error {
		output, err := m.plugin(append([]string{"move", movedPVC}, flags...)...)
		if m.Log("\n" + output); err != nil && !strings.Contains(err.Error(), "does not answer") {
			m.Fatal(err)
		}
		return err
	})
}

func finishMove(steps int) use {
	return func(t *testing.T, awaitUpgrade func()) {
		m := interruptEarlierMove(t, steps)

		awaitUpgrade()
		m.resume("--to-zone", m.to)
		m.scale(1)
		m.expectMoved()
		m.resume("--drop-old")
		m.expectOnlyThePVCsVolume()
	}
}

func rollBackMove(steps int) use {
	return func(t *testing.T, awaitUpgrade func()) {
		m := interruptEarlierMove(t, steps)

		awaitUpgrade()
		if handedOver := steps >= moveSteps-1; handedOver {
			m.resume("--rollback", "--discard-writes")
			m.resume("--drop-old")
		} else {
			m.resume("--rollback")
		}
		m.scale(1)
		m.expectDataIn(m.from)
		m.expectOnlyThePVCsVolume()
	}
}
