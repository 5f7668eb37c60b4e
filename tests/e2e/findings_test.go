package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// A finding is as `kubectl zonal doctor -o json` prints it.
type finding struct{ Severity, Code, Problem, Evidence, Advice string }

// doctor also checks that the exit status matches the findings, and that no check was skipped.
func (s *scenario) doctor(args ...string) ([]finding, error) {
	s.Helper()
	out, exit := s.plugin(append([]string{"doctor", "--output=json"}, args...)...)
	var report struct {
		Findings []finding
		Skipped  []string
	}
	if err := json.Unmarshal([]byte(out), &report); err != nil {
		return nil, fmt.Errorf("%w, after %w", err, exit)
	}
	if faulty := slices.ContainsFunc(report.Findings, func(f finding) bool { return f.Severity == "fault" }); faulty != (exit != nil) {
		s.Fatalf("the doctor found %v, and its exit gave %v", report.Findings, exit)
	}
	if len(report.Skipped) > 0 {
		return nil, fmt.Errorf("it skipped %q", report.Skipped)
	}
	return report.Findings, nil
}

// awaitFinding waits for the doctor to say something with the given words. An empty subject is the installation.
func (s *scenario) awaitFinding(subject, severity, code, words string) {
	s.Helper()
	s.await(fmt.Sprintf("the doctor to find %s in %q", code, subject), func() error {
		findings, err := s.doctor(strings.Fields(subject)...)
		if err != nil {
			return err
		}
		for _, f := range findings {
			if f.Severity == severity && f.Code == code && strings.Contains(f.Problem+f.Evidence+f.Advice, words) {
				s.Logf("doctor %s: %+v", subject, f)
				return nil
			}
		}
		return fmt.Errorf("it finds %+v", findings)
	})
}

// takeAdvice runs the command in the doctor's advice that has the given words.
func (s *scenario) takeAdvice(subject, words string) {
	s.Helper()
	findings, err := s.doctor(subject)
	testutil.NoError(s, err)
	for _, f := range findings {
		for command := range strings.SplitSeq(f.Advice, "`") {
			if !strings.HasPrefix(command, "kubectl ") || !strings.Contains(command, words) {
				continue
			}
			if args := strings.Fields(strings.ReplaceAll(command, "'", ""))[1:]; args[0] == "zonal" {
				s.mustPlugin(args[1:]...)
			} else {
				s.mustKubectl(args...)
			}
			return
		}
	}
	s.Fatalf("no advice in %+v has a command with %q", findings, words)
}

// expectNoFindings does not wait: the events of a resolved failure are still there, and must not count.
func (s *scenario) expectNoFindings(subject string) {
	s.Helper()
	findings, err := s.doctor(strings.Fields(subject)...)
	testutil.NoError(s, err)
	if len(findings) > 0 {
		s.Errorf("doctor %s finds %+v, want nothing", subject, findings)
	}
}
