package doctor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// managerGrace allows for a change of leader, and for a clock that differs from the cluster's.
const managerGrace = time.Minute

// A feature of the manager has the name of its kustomize component.
type feature string

const (
	volumeMoves feature = "volume-moves"
	autoExpand  feature = "auto-expand"
	failover    feature = "failover"
	schedules   feature = "snapshot-schedules"
)

func (f feature) flag() string { return "--enable-" + string(f) }

// howToEnable ends a sentence.
func (f feature) howToEnable() string {
	value := map[feature]string{volumeMoves: "volumeMoves", autoExpand: "autoExpand", failover: "failover", schedules: "snapshotSchedules"}[f]
	return fmt.Sprintf("add the kustomize components manager and %s, or set manager.%s.enabled in Helm or the ZonalDriver", f, value)
}

// managerArgs returns the arguments of the manager that has a feature on, or nil if there is none.
func (s *state) managerArgs(f feature) []string {
	for _, d := range s.controllers.items {
		for _, c := range d.Spec.Template.Spec.Containers {
			if isOn(c.Args, f.flag()) {
				return c.Args
			}
		}
	}
	return nil
}

// isOn reads a boolean flag as pflag does: the last one counts.
func isOn(args []string, flag string) bool {
	for _, arg := range slices.Backward(args) {
		if name, value, hasValue := strings.Cut(arg, "="); name == flag {
			on, _ := strconv.ParseBool(value) // The manager does not start with any other value.
			return on || !hasValue
		}
	}
	return false
}

// whyNoManager returns "" unless something shows that no manager serves a feature.
func (s *state) whyNoManager(f feature) (why, advice string) {
	args := s.managerArgs(f)
	if len(s.controllers.items) > 0 && args == nil {
		return "the controller has no manager with " + f.flag(), "Turn that on: " + f.howToEnable() + "."
	}
	for _, lease := range s.managerLeases.items {
		if renewed := lease.Spec.RenewTime; renewed != nil && s.olderThan(metav1.Time(*renewed), managerGrace) && !slices.Contains(args, "--leader-elect=false") {
			return "no manager has renewed its Lease for " + s.age(metav1.Time(*renewed)), s.adviceManagerLogs(f)
		}
	}
	return "", ""
}

// checkFailover finds a controller that would stop with the very node that it should fail over from.
func (s *state) checkFailover() []Finding {
	pods := filter(s.controllerPods.items, func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName != "" && !ended(pod) && pod.DeletionTimestamp == nil
	})
	if len(pods) == 0 || len(s.nodes.items) == 1 || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName != pods[0].Spec.NodeName }) {
		return nil
	}
	last := pods[len(pods)-1]
	f := Finding{
		Severity: Warning, Code: ControllerOnOneNode, Object: Object{Kind: "deployment", Namespace: last.Namespace, Name: controllerName},
		Problem: fmt.Sprintf("The controller runs only on node %s. If that stops, nothing fails over until Kubernetes has replaced the controller, which takes five minutes.", last.Spec.NodeName),
		Advice:  "Run two replicas, on different nodes.",
	}
	if len(pods) > 1 {
		f.Advice = fmt.Sprintf("Run `kubectl delete pod -n %s %s`. The scheduler prefers another node for its replacement.", last.Namespace, last.Name)
	}
	return []Finding{f}
}

func (s *state) adviceManagerLogs(f feature) string {
	return fmt.Sprintf("Check that the manager runs with %s, and see %s.", f.flag(), s.managerLogs())
}

func (s *state) managerLogs() string {
	return fmt.Sprintf("`kubectl logs -n %s -l app=%s -c manager`", s.driverNamespace(), controllerName)
}

func (s *state) driverNamespace() string {
	if len(s.controllers.items) == 1 {
		return s.controllers.items[0].Namespace
	}
	return metav1.NamespaceSystem
}
