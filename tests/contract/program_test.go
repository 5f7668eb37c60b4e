package main

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
)

// program is the mode for AWS, in namespaces with no route out and with every endpoint set to the simulator.
type program struct {
	*exec.Cmd
	output bytes.Buffer
}

func newProgram(t *testing.T, cloud http.Handler, input string, args ...string) *program {
	t.Helper()
	sandbox.Need(t)
	server := httptest.NewServer(cloud)
	t.Cleanup(server.Close)
	self, err := os.Executable()
	testutil.NoError(t, err)
	p := &program{Cmd: exec.CommandContext(t.Context(), self, append([]string{"--region", region, "--read-lag-bound=100ms"}, args...)...)}
	p.Env = append(sandbox.AWSEnvironment(os.Environ()), asProgram+"=1",
		"AWS_ENDPOINT_URL="+server.URL, "AWS_EC2_METADATA_SERVICE_ENDPOINT="+server.URL, "AWS_EC2_METADATA_DISABLED=false")
	p.Dir, p.Stdin, p.Stdout, p.Stderr = t.TempDir(), strings.NewReader(input), &p.output, &p.output
	return p
}

func (p *program) ends(t *testing.T, status int, phrases ...string) {
	t.Helper()
	if p.Process == nil {
		testutil.NoError(t, p.Start())
	}
	_ = p.Wait() // The status says it all.
	if p.ProcessState.ExitCode() != status {
		t.Errorf("%v, want status %d:\n%s", p.ProcessState, status, &p.output)
	}
	contains(t, p.output.String(), phrases...)
}

func (p *program) report(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(p.Dir, "contract-report.md"))
	testutil.NoError(t, err)
	return string(text)
}

func contains(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}

func TestNothingIsSentWithoutTheFlagOrOnBadInput(t *testing.T) {
	for want, args := range map[string][]string{
		"needs --run-on-aws":    {"--yes"},
		"matches no check":      {"--run-on-aws", "--checks=nothing"},
		"--subnet needs --zone": {"--run-on-aws", "--subnet=subnet-1"},
		"is not a run's id":     {"--run-on-aws", "--clean-up=*"},
	} {
		f := newProxy(t, sim.Config{})
		newProgram(t, f, "yes\n", args...).ends(t, 1, want)
		if calls := f.Calls(); len(calls) > 0 {
			t.Errorf("%v sent %v", args, calls)
		}
	}
}

func TestNothingIsCreatedUntilThePlanIsAccepted(t *testing.T) {
	for _, input := range []string{"", "no\n"} {
		f := newProxy(t, sim.Config{})
		newProgram(t, f, input, "--run-on-aws").ends(t, 1, "volumes of up to 4 GiB", "1 fast snapshot restore", "The cost is under $1.90", "cancelled")
		if calls := f.Calls(); len(calls) != 2 || calls["GetCallerIdentity"].Total+calls["DescribeAvailabilityZones"].Total != 2 || f.left() != 0 {
			t.Errorf("after %q it had sent %v", input, calls)
		}
	}
}

func TestThePlanIsOfTheChosenChecks(t *testing.T) {
	p := newProgram(t, newProxy(t, sim.Config{}), "no\n", "--run-on-aws", "--checks=^token-")
	p.ends(t, 1, "The cost is under $0.30")
	if text := p.output.String(); strings.Contains(text, "instances") || strings.Contains(text, "fast snapshot restore") {
		t.Errorf("the plan has what no chosen check creates:\n%s", text)
	}
}

func TestACallerWhoCannotDeleteCreatesNothing(t *testing.T) {
	for _, action := range []string{"DeleteVolume", "DeleteSnapshot"} {
		f := newProxy(t, sim.Config{})
		testutil.NoError(t, f.Inject(sim.Fault{Action: action, Kind: sim.Refuse, Code: denied}))
		args := []string{"--run-on-aws", "--yes", "--checks=iam-caller"}
		newProgram(t, f, "", args...).ends(t, 1, "nothing was created", action+" answered "+denied)
		if f.left() != 0 {
			t.Errorf("without %s, %d resources are left", action, f.left())
		}
		f.ClearFaults()
		newProgram(t, f, "", args...).ends(t, 0, "Nothing is left")
	}
}

func TestARunReportsWhatHeldAndWhatWasNotChecked(t *testing.T) {
	f := newProxy(t, sim.Config{})
	p := newProgram(t, f, " Yes\n", "--run-on-aws", "--imds", "--kms-key", "alias/contract", "--zone", " US-West-2b", "--subnet=subnet-1",
		"--checks=attach-lag|imds-identity|kms-key-arn|iam-resource-tag")
	p.ends(t, 0, "Nothing is left")
	contains(t, p.report(t), "3 held, 0 did not hold, 1 not checked", "needs --role", "| AttachVolume | 1 | 0 | 0s |", "may not be AWS")
	if f.left() != 0 {
		t.Errorf("%d resources are left", f.left())
	}
}

func TestTheReportHasNoAccountDetails(t *testing.T) {
	details := []string{
		sim.DefaultAccount, "arn:aws:iam::444455556666:user/someone", "vol-0123456789abcdef0", host, "alias/payroll", missingKey, unknownKey, "10.1.2.3",
	}
	f := newProxy(t, sim.Config{})
	message := strings.Join(details, " ")
	testutil.NoError(t, f.Inject(sim.Fault{Action: "CreateVolume", Kind: sim.Refuse, Code: "InvalidParameterValue", Message: "reworded " + message}))
	p := newProgram(t, f, "", "--run-on-aws", "--yes", "--checks=create-maximum-iops|token-repeat")
	p.ends(t, 1, message, "an assumption did not hold")
	report := p.report(t)
	contains(t, report, "reworded REDACTED", "CreateVolume answered InvalidParameterValue")
	for _, detail := range append(details, "someone", "payroll") {
		if strings.Contains(report, detail) {
			t.Errorf("%s is in:\n%s", detail, report)
		}
	}
}

func TestCtrlCCleansUp(t *testing.T) {
	f := newProxy(t, sim.Config{})
	// The check then waits, with two instances and a volume, for an attach that never ends.
	testutil.NoError(t, f.Inject(sim.Fault{Action: "AttachVolume", Kind: sim.Stall}))
	attaching, cleaning, interruptedAgain := make(chan struct{}), make(chan struct{}), make(chan struct{})
	signalAttaching, signalCleaning := sync.OnceFunc(func() { close(attaching) }), sync.OnceFunc(func() { close(cleaning) })
	p := newProgram(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.ServeHTTP(w, r)
		switch {
		case len(f.Instances()) == 1+maxInstances && f.Calls()["AttachVolume"].Total > 0:
			signalAttaching()
		case f.Calls()["AttachVolume"].Total > 0:
			signalCleaning()
			<-interruptedAgain
		}
	}), "", "--run-on-aws", "--yes", "--checks=attach-mapping|attach-twice")
	testutil.NoError(t, p.Start())
	<-attaching
	testutil.NoError(t, p.Process.Signal(os.Interrupt))
	<-cleaning
	testutil.NoError(t, p.Process.Signal(os.Interrupt))
	close(interruptedAgain)

	p.ends(t, 1, "Nothing is left", "interrupted")
	contains(t, p.report(t), "2 not checked", "the run was interrupted")
	if f.left() != 0 {
		t.Errorf("%d resources are left", f.left())
	}
}

func TestCopiesAreAnnouncedAndCleanedUpInEveryDestination(t *testing.T) {
	f := newProxy(t, sim.Config{})
	destinations := []string{"--run-on-aws", "--yes", "--checks=snapshot-copy-lag|share-copy", "--copy-region", " US-East-1", "--copy-role", copyRole}
	testutil.NoError(t, f.Inject(sim.Fault{Action: "DeleteSnapshot", Kind: sim.Refuse, Code: denied, Account: "444455556666"}))
	newProgram(t, f, "", destinations...).ends(t, 1, "nothing was created")

	f.ClearFaults()
	testutil.NoError(t, f.Inject(sim.Fault{Action: "DeleteSnapshot", Kind: sim.Refuse, Code: denied, Region: copyRegion, Skip: 2})) // The dry runs pass.
	p := newProgram(t, f, "", destinations...)
	p.ends(t, 1, "a few in account 111122223333, in us-east-1", "a few in account 444455556666, in us-east-1", "2 held", "the clean-up is not complete")
	if f.left() != 2 {
		t.Errorf("%d resources are left, want the two copies", f.left())
	}
	p.followCleanUpAdvice(t, f)
}

func (p *program) followCleanUpAdvice(t *testing.T, f *proxy) {
	t.Helper()
	f.ClearFaults()
	advice := regexp.MustCompile(`run this again with: (.*)`).FindStringSubmatch(p.output.String())
	newProgram(t, f, "", strings.Fields(advice[1])...).ends(t, 0, "Nothing is left")
	if f.left() != 0 {
		t.Errorf("%d resources are left", f.left())
	}
}

func TestAFailedCleanUpNamesTheCommandThatFinishesIt(t *testing.T) {
	f := newProxy(t, sim.Config{})
	testutil.NoError(t, f.Inject(sim.Fault{Action: "DeleteVolume", Kind: sim.Refuse, Code: denied, Skip: 1})) // The dry run passes.
	p := newProgram(t, f, "", "--run-on-aws", "--yes", "--checks=token-repeat")
	p.ends(t, 1, "the clean-up is not complete")
	contains(t, p.output.String(), f.Volumes()[0].ID)
	p.followCleanUpAdvice(t, f)
}
