//go:build recovery

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// A simSnapshot is the true state of a snapshot or a copy, in any region or account.
type simSnapshot struct {
	ID, Account, Region, VolumeID, CopyOf, State string
	Started                                      time.Time
	SharedWith                                   []string
	Next                                         struct{ Fault string }
}

// String is the same for two copies of one snapshot in one place.
func (snapshot simSnapshot) String() string {
	name := snapshot.ID
	if snapshot.CopyOf != "" {
		name = snapshot.CopyOf + " copied to " + strings.TrimPrefix(snapshot.Account+"/"+snapshot.Region, "/")
	}
	if len(snapshot.SharedWith) > 0 {
		name += fmt.Sprint(" shared with ", snapshot.SharedWith)
	}
	return name + " " + snapshot.State
}

// simSnapshots does not go by tags, so that it also finds what has none. The tests that use it run one at a time.
func (s *scenario) simSnapshots() (snapshots []simSnapshot) {
	s.Helper()
	testutil.NoError(s, json.Unmarshal(s.control(http.MethodGet, "snapshots", ""), &snapshots))
	return snapshots
}

// onlySnapshots checks that the cloud has these snapshots, a copy of each in every destination, and no other snapshot, copy or share.
func (s *scenario) onlySnapshots(ids []string, destinations ...string) error {
	s.Helper()
	var got, want []string
	for _, id := range ids {
		want = append(want, id+" completed")
		for _, destination := range destinations {
			want = append(want, id+" copied to "+destination+" completed")
		}
	}
	for _, snapshot := range s.simSnapshots() {
		got = append(got, snapshot.String())
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		return fmt.Errorf("the cloud has\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	return nil
}

// noDuplicateCopies ignores failed copies, which are made again.
func (s *scenario) noDuplicateCopies() error {
	s.Helper()
	ids := map[[3]string]string{}
	for _, c := range s.simSnapshots() {
		if key := [3]string{c.CopyOf, c.Account, c.Region}; c.CopyOf != "" && c.State != "error" {
			if ids[key] != "" {
				return fmt.Errorf("%s and %s are both copies of %s in %s", ids[key], c.ID, c.CopyOf, c.Region)
			}
			ids[key] = c.ID
		}
	}
	return nil
}

func (s *scenario) awaitOnlySnapshots(ids ...string) {
	s.Helper()
	s.await(fmt.Sprint("the cloud to have only the snapshots ", ids), func() error { return s.onlySnapshots(ids) })
}

// calls returns how many requests for an action have reached the simulator.
func (s *scenario) calls(action string) int {
	s.Helper()
	var calls map[string]struct{ Total int }
	testutil.NoError(s, json.Unmarshal(s.control(http.MethodGet, "calls", ""), &calls))
	return calls[action].Total
}

// injectAndAwait returns once a fault, given as more fields of JSON, has affected that many requests.
func (s *scenario) injectAndAwait(action string, times int, fields string) {
	s.Helper()
	s.inject(fmt.Sprintf(`{"action": %q, "times": %d, %s}`, action, times, fields))
	s.awaitCalls(action, times)
}

func (s *scenario) awaitCalls(action string, more int) {
	s.Helper()
	before := s.calls(action)
	s.await(fmt.Sprintf("%d more calls of %s", more, action), func() error {
		if made := s.calls(action) - before; made < more {
			return fmt.Errorf("there were %d", made)
		}
		return nil
	})
}

func (s *scenario) setClockSkew(skew time.Duration) {
	s.Helper()
	s.control(http.MethodPut, "clock-skew/"+skew.String(), "")
}

// applyRecoveryExample keeps the names of a file of examples/recovery. changes are pairs of old and new text.
func (s *scenario) applyRecoveryExample(file string, changes ...string) (remove func()) {
	s.Helper()
	manifests := strings.NewReplacer(changes...).Replace(s.readExample("recovery/"+file, changes...))
	_, err := s.kubectl(manifests, "apply", "--filename=-")
	testutil.NoError(s, err)
	return func() {
		_, err := s.kubectl(manifests, "delete", "--ignore-not-found", "--filename=-")
		testutil.NoError(s, err)
	}
}

// show runs the plugin, and logs what a user would see.
func (s *scenario) show(args ...string) {
	s.Helper()
	out, err := s.run("", append([]string{"sh", "-c", `"$@" 2>&1`, "sh"}, s.pluginCommand(args...)...)...)
	s.Logf("$ kubectl zonal %s\n%s", strings.Join(args, " "), out)
	testutil.NoError(s, err)
}
