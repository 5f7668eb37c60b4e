package volumemove

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// progress turns statuses into plain lines, for a terminal and a log alike.
type progress struct {
	out    io.Writer
	prefix string
	shown  map[topic]string
}

// A topic is one thing that is said of a replica or a move. It is said again only when it changes.
type topic struct{ subject, about string }

func (p progress) say(t topic, text string) {
	if p.shown[t] != text && text != "" {
		Logf(p.out, "%s%s: %s", p.prefix, t.subject, text)
	}
	p.shown[t] = text
}

// Logf prints a line that starts with the time of day.
func Logf(out io.Writer, format string, args ...any) {
	fmt.Fprintln(out, time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}

func (p progress) show(m *v1alpha1.VolumeMove) {
	message := m.Status.Message
	for _, r := range m.Status.Replicas {
		for _, warning := range r.Warnings {
			p.say(topic{r.Name, warning}, "warning: "+warning)
		}
		if r.Failure != "" {
			p.say(topic{r.Name, "failure"}, "failed: "+r.Failure)
		}
		p.say(topic{r.Name, "state"}, stateOf(r))
		p.say(topic{r.Name, "wait"}, waitOf(r))
		if r.Phase != v1alpha1.ReplicaPending && strings.HasPrefix(message, r.Name+": ") {
			message = "" // The replica's own line has said it.
		}
	}
	if m.Status.Phase == v1alpha1.MovePaused {
		message = "paused. Resume it with: " + CommandLine(m) + " --resume"
	}
	if Active(m) {
		p.say(topic{m.Name, "move"}, message)
	}
}

func stateOf(r v1alpha1.ReplicaMove) string {
	var downtime string
	if r.StopTime != nil && r.CompletionTime != nil {
		downtime = fmt.Sprintf(", %s after its pod was stopped", r.CompletionTime.Sub(r.StopTime.Time).Round(time.Second))
	}
	switch r.Phase {
	case v1alpha1.ReplicaUnchanged:
		return "needs no move"
	case v1alpha1.ReplicaMoved:
		if r.RecoveryPoint != nil {
			return "moved" + downtime + ", without the writes since " + r.RecoveryPoint.UTC().Format(time.RFC3339)
		}
		return "moved" + downtime
	case v1alpha1.ReplicaRolledBack:
		return "rolled back" + downtime
	case v1alpha1.ReplicaRollingBack:
		return "rolling back"
	}
	return r.Step
}

// waitOf is indented, to stand under its step.
func waitOf(r v1alpha1.ReplicaMove) string {
	switch {
	case r.Message == "":
		return ""
	case r.SnapshotPercent != nil:
		return fmt.Sprintf("  %s (%d%%)", r.Message, *r.SnapshotPercent)
	}
	return "  " + r.Message
}

// Outcome is nil for a move that has succeeded, and otherwise says how it ended.
func Outcome(m *v1alpha1.VolumeMove) error {
	switch m.Status.Phase {
	case v1alpha1.MoveSucceeded:
		return nil
	case v1alpha1.MoveCancelled:
		return fmt.Errorf("VolumeMove %s was cancelled, with %s replicas moved", m.Name, cmp.Or(m.Status.Moved, "no"))
	}
	return fmt.Errorf("VolumeMove %s failed: %s", m.Name, m.Status.Message)
}
